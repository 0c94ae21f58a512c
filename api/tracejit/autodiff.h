// Derivatives. Each function takes any tree, and passes over what is not a traced float.

#ifndef TRACEJIT_AUTODIFF_H_
#define TRACEJIT_AUTODIFF_H_

#include <tracejit/detail/call.h>
#include <tracejit/error.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace tracejit::inline v0 {

// What a traversal does besides propagating. They combine with `|`.
enum class ADFlag : uint32_t {
  kClearNone = 0,
  kClearEdges = 1,     // It drops the part of the graph that it has used.
  kClearInput = 2,     // It drops the gradients that it started from,
  kClearInterior = 4,  // and those on the way.
  kAllowNoGrad = 8,    // It accepts an argument that has no derivative.
  kCreateGraph = 16,   // The gradients are differentiable themselves.
  kDefault = kClearEdges | kClearInput | kClearInterior,
};

constexpr ADFlag operator|(ADFlag a, ADFlag b) {
  return static_cast<ADFlag>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}

namespace detail {

// `like` with the arrays of `list`, and zeros for its plain floats.
template <typename Tree>
Owning<Tree> AsDerivative(const Tree& like, const Value& list) {
  Owning<Tree> tree = Refill(like, list);
  Visit(
      []<typename T>(T& leaf) {
        if constexpr (std::is_floating_point_v<T>) leaf = 0;
      },
      tree);
  return tree;
}

template <typename T>
using Given = const Owning<T>&;

}  // namespace detail

// Starts or stops differentiating by the arrays, in place.
template <typename... Trees>
void enable_grad(Trees&... trees) {
  static_assert((!std::is_const_v<Trees> && ...), "tracejit: it changes its arguments.");
  detail::Invoke<"set_grad_enabled">(detail::Flatten(trees...), true);
}
template <typename... Trees>
void disable_grad(Trees&... trees) {
  static_assert((!std::is_const_v<Trees> && ...), "tracejit: it changes its arguments.");
  detail::Invoke<"set_grad_enabled">(detail::Flatten(trees...), false);
}

template <typename... Trees>
bool grad_enabled(const Trees&... trees) {
  return detail::Call<bool, "grad_enabled">(detail::Flatten(trees...));
}

// A copy without derivatives.
template <typename Tree>
detail::Owning<Tree> detach(const Tree& tree) {
  detail::Owning<Tree> copy = detail::CopyOf(tree);
  if constexpr (!Plain<Tree>) disable_grad(copy);
  return copy;
}

// The value of `primal` with the derivative of `source`.
template <typename Tree>
detail::Owning<Tree> replace_grad(const Tree& primal, [[maybe_unused]] detail::Given<Tree> source) {
  if constexpr (Plain<Tree>) {
    return primal;
  } else {
    return detail::Refill(
        primal,
        detail::Invoke<"replace_grad">(detail::Flatten(primal), detail::Flatten(source)).value);
  }
}

// The stored gradient, with zeros where there is none.
template <typename Tree>
detail::Owning<Tree> grad(const Tree& tree) {
  return detail::AsDerivative(tree, detail::Invoke<"grad">(detail::Flatten(tree)).value);
}

// `gradient` is broadcast, or summed for an array of one lane.
template <typename Tree>
void set_grad(const Tree& tree, detail::Given<Tree> gradient) {
  detail::Invoke<"set_grad">(detail::Flatten(tree), detail::Flatten(gradient));
}
template <typename Tree>
void accum_grad(const Tree& tree, detail::Given<Tree> gradient) {
  detail::Invoke<"accum_grad">(detail::Flatten(tree), detail::Flatten(gradient));
}
template <typename... Trees>
void clear_grad(const Trees&... trees) {
  detail::Invoke<"clear_grad">(detail::Flatten(trees...));
}

// `backward` sets the gradient of each element of `tree` to 1, and propagates it to all that it was
// computed from. `backward_from` keeps a gradient that is stored there already. `backward_to`
// propagates stored gradients as far as `tree`, and returns its own. `forward` and its like go the
// other way.
#define TRACEJIT_TRAVERSALS(name)                                                                 \
  template <typename Tree>                                                                        \
    requires detail::IsTree<Tree>                                                                 \
  void name(const Tree& tree, ADFlag flags = ADFlag::kDefault) {                                  \
    detail::Invoke<#name>(detail::Flatten(tree), flags);                                          \
  }                                                                                               \
  template <typename Tree>                                                                        \
  void name##_from(const Tree& tree, ADFlag flags = ADFlag::kDefault) {                           \
    detail::Invoke<#name "_from">(detail::Flatten(tree), flags);                                  \
  }                                                                                               \
  template <typename Tree>                                                                        \
  detail::Owning<Tree> name##_to(const Tree& tree, ADFlag flags = ADFlag::kDefault) {             \
    return detail::AsDerivative(tree,                                                             \
                                detail::Invoke<#name "_to">(detail::Flatten(tree), flags).value); \
  }
TRACEJIT_TRAVERSALS(backward)
TRACEJIT_TRAVERSALS(forward)
#undef TRACEJIT_TRAVERSALS

// Suspends or resumes the tracking of derivatives on this thread while it lives: of `trees` and
// what is computed from them, or else of everything.
template <bool kResume>
class [[nodiscard]] GradScope {
 public:
  template <typename... Trees>
  explicit GradScope(const Trees&... trees)
      : scope_(detail::Invoke<"open_recording">(kResume, detail::Flatten(trees...),
                                                sizeof...(Trees) == 0)) {}
  GradScope(const GradScope&) = delete;
  GradScope& operator=(const GradScope&) = delete;

 private:
  detail::Result scope_;
};
using SuspendGrad = GradScope<false>;
using ResumeGrad = GradScope<true>;

namespace detail {

// Those in a struct do not count: they are its settings.
template <typename T>
inline constexpr bool kHasPlainFloats = Plain<T> && Floating<T>;
template <typename... Parts>
inline constexpr bool kHasPlainFloats<std::tuple<Parts...>> = (kHasPlainFloats<Parts> || ...);
template <typename A, typename B>
inline constexpr bool kHasPlainFloats<std::pair<A, B>> = kHasPlainFloats<A> || kHasPlainFloats<B>;
template <typename T, size_t N>
inline constexpr bool kHasPlainFloats<std::array<T, N>> = kHasPlainFloats<T>;
template <typename T>
inline constexpr bool kHasPlainFloats<std::vector<T>> = kHasPlainFloats<T>;

// One call of a function, through which derivatives can be taken any number of times.
template <typename Input, typename Output>
class Trace {
  static_assert(!kHasPlainFloats<Input>,
                "tracejit: a plain float has no derivative. Pass a Float, or capture the number.");

 public:
  template <typename Function>
  Trace(Function& function, const Input& primal) : input_(detach(primal)) {
    if (Flatten(primal).empty()) {
      throw Error(ErrorCode::kType, "tracejit: the input has no traced array to differentiate by.");
    }
    const auto run = [&](Value* arguments, Reply reply) {
      Input input = Refill(primal, arguments[0]);
      reply(Flatten(output_.emplace(Spread(function, input))));
    };
    Result result = Invoke<"trace">(Flatten(primal), MakeCallback(run));
    output_.emplace(Refill(*output_, result[0]));
    trace_.value = std::exchange(result[1], {});
  }

  const Output& value() const { return *output_; }
  Output Forward(const Input& tangent) const {
    return AsDerivative(*output_, Invoke<"pushforward">(trace_.value, Flatten(tangent)).value);
  }
  Input Backward(const Output& cotangent) const {
    return AsDerivative(input_, Invoke<"pullback">(trace_.value, Flatten(cotangent)).value);
  }

 private:
  Input input_;
  std::optional<Output> output_;
  Result trace_;
};

template <typename Function, typename Input>
using OutputOf =
    Owning<decltype(Spread(std::declval<Function&>(), std::declval<Owning<Input>&>()))>;
template <typename Function, typename Input>
using TraceOf = Trace<Owning<Input>, OutputOf<Function, Input>>;

}  // namespace detail

// The next three nest to any depth, and leave stored gradients alone. `function` takes `primal`, or
// the parts of a tuple or a pair. Its floats must be traced, except for constants in a struct.

// A pair of the function's value, and its derivative in the direction `tangent`.
template <typename Function, typename Input>
auto jvp(Function function, const Input& primal, detail::Given<Input> tangent) {
  const detail::TraceOf<Function, Input> trace(function, primal);
  return std::pair(trace.value(), trace.Forward(tangent));
}

// A pair of the function's value, and a function from a cotangent of that to the gradient.
template <typename Function, typename Input>
auto vjp(Function function, const Input& primal) {
  const auto trace = std::make_shared<const detail::TraceOf<Function, Input>>(function, primal);
  using Output = detail::OutputOf<Function, Input>;
  return std::pair(trace->value(),
                   [trace](const Output& cotangent) { return trace->Backward(cotangent); });
}

// A pair of the function's value, which is one array, and the gradient of the sum of its elements.
template <typename Function, typename Input>
auto value_and_grad(Function function, const Input& primal) {
  static_assert(
      detail::IsHandle<detail::OutputOf<Function, Input>>,
      "tracejit: the function must return one flat array or tensor. Use vjp() for others.");
  const detail::TraceOf<Function, Input> trace(function, primal);
  return std::pair(trace.value(), trace.Backward(1));
}

// `function(input)`, whose derivatives of all orders and in both modes come from the formula
// `rule(input, output, tangent)`. That gives the output's tangent, is linear in `tangent`, and
// captures nothing. `name` is for messages.
template <typename Function, typename Rule, typename Input>
auto custom_jvp([[maybe_unused]] std::string_view name, Function function,
                [[maybe_unused]] Rule rule, const Input& input) {
  static_assert(std::is_empty_v<Rule> || std::is_pointer_v<Rule>,
                "tracejit: the rule must capture nothing. Make what it needs a part of the input.");
  using Output = detail::Owning<decltype(function(input))>;
  if constexpr (Plain<Output>) {
    return function(input);
  } else {
    const detail::Owning<Input> contents = detach(input);
    const Output output = function(contents);
    const auto formula = [rule, contents, like = detach(output)](detail::Value* arguments,
                                                                 detail::Reply reply) {
      const Output tangent =
          rule(detail::Refill(contents, arguments[0]), detail::Refill(like, arguments[1]),
               detail::AsDerivative(contents, arguments[2]));
      reply(detail::Flatten(tangent));
    };
    using Formula = decltype(formula);
    auto kept = std::make_unique<Formula>(formula);
    capi::Callback callback = detail::MakeCallback(*kept);
    callback.destroy = [](void* context) { delete static_cast<Formula*>(context); };
    const detail::Result owner = detail::Invoke<"keep_callback">(callback);
    static_cast<void>(kept.release());
    return detail::Refill(output,
                          detail::Invoke<"custom_jvp">(name, owner.value, detail::Flatten(input),
                                                       detail::Flatten(output))
                              .value);
  }
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_AUTODIFF_H_
