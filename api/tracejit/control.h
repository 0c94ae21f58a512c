// Loops and branches in which each lane goes its own way, and scans over whole arrays.
//
// The functions are called to record them, once or a few times. They may assign and scatter to any
// array that they capture, which then changes in the running lanes only. Whatever else they do
// happens at each of those calls. If one throws, all arrays get back what they held.
//
// That holds for the elements of a captured std::vector, but not for the vector: assigning to it
// throws, and swapping it with another is like swapping two pointers. Pass it as state or as an
// argument for those.
//
// With a plain condition or index, each statement is that of C++.

#ifndef TRACEJIT_CONTROL_H_
#define TRACEJIT_CONTROL_H_

#include <tracejit/detail/arms.h>
#include <tracejit/detail/call.h>
#include <tracejit/memory.h>
#include <tracejit/tensor.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tracejit::inline v0 {

// Calls `body` for as long as `condition` is true, and returns the final state, which is any tree.
// Both get the state by reference, or the parts of a tuple or a pair, and `body` changes it in
// place.
template <typename State, typename Condition, typename Body>
State while_loop(State state, Condition condition, Body body) {
  static_assert(std::is_void_v<decltype(detail::Spread(body, state))>,
                "tracejit: the body must change the state in place, and return nothing.");
  using Mask = std::remove_cvref_t<decltype(detail::Spread(condition, state))>;
  static_assert(
      Boolean<Mask> && !detail::IsNested<Mask>,
      "tracejit: the condition must be a bool or a Bool. Reduce a vector with any() or all().");
  if constexpr (Plain<Mask>) {
    while (detail::Spread(condition, state)) detail::Spread(body, state);
    return state;
  } else if constexpr (detail::kHasReferences<State>) {
    // The functions may know these variables under two names, so they get them and not copies.
    auto before = detail::CopyOf(state);
    while_loop(
        std::tuple(), [&] { return std::apply(condition, state); },
        [&] {
          std::apply(body, state);
          detail::Reconcile("while_loop", before, decltype(before)(state));
        });
    return state;
  } else {
    const auto test = [&](detail::Value* arguments, detail::Reply reply) {
      State current = detail::Refill(state, arguments[0]);
      const Mask running = detail::Spread(condition, current);
      detail::Reconcile("while_loop", state, current);
      reply(detail::Flatten(current), detail::Flatten(running));
    };
    const auto step = [&](detail::Value* arguments, detail::Reply reply) {
      State current = detail::Refill(state, arguments[0]);
      detail::Spread(body, current);
      detail::Reconcile("while_loop", state, current);
      reply(detail::Flatten(current));
    };
    const detail::Result finals = detail::Invoke<"while_loop">(
        detail::Flatten(state), detail::MakeCallback(test), detail::MakeCallback(step));
    return detail::Refill(state, finals.value);
  }
}

// The same, for functions that capture all that they change. It records them once more to find
// that.
template <typename Condition, typename Body>
void while_loop(Condition condition, Body body) {
  while_loop(std::tuple(), std::move(condition), std::move(body));
}

// Returns `on_true()` where `condition` holds, and `on_false()` elsewhere. They return any tree, or
// nothing. Different types are promoted, as those of select() are.
template <Boolean Mask, typename OnTrue, typename OnFalse>
  requires(!detail::IsNested<Mask>)
auto if_stmt(const Mask& condition, OnTrue on_true, OnFalse on_false) {
  using Output = detail::ArmResult<Mask, decltype(on_true()), decltype(on_false())>;
  const auto arm = [&](size_t number) -> Output {
    if (number == 0) return static_cast<Output>(on_true());
    return static_cast<Output>(on_false());
  };
  if constexpr (Plain<Mask>) {
    return arm(condition ? 0 : 1);
  } else {
    return detail::RunArms<"if_stmt", Output>(detail::Flatten(condition), 2, arm);
  }
}

template <Boolean Mask, typename OnTrue>
void if_stmt(const Mask& condition, OnTrue on_true) {
  static_assert(std::is_void_v<decltype(on_true())>, "tracejit: a result needs a second function.");
  if_stmt(condition, std::move(on_true), [] {});
}

// Returns `targets[index](arguments...)`. `targets` is a std::tuple of functions, or a container of
// them. An index that is out of range throws, as a gather's does. A mask as the last argument turns
// lanes off: they call nothing and get zeros, and the targets get a constant true.
template <detail::IsIndex Index, typename Targets, typename... Arguments>
auto switch_stmt(const Index& index, const Targets& targets, Arguments&&... arguments) {
  using Output = typename decltype(detail::TargetsResult<Index>(targets, arguments...))::type;
  const auto arm = [&](size_t number, auto&... given) -> Output {
    return detail::CallTarget<Output>(targets, number, given...);
  };
  const size_t count = detail::CountTargets(targets);
  const auto active = detail::ActiveOf(arguments...);
  using Active = std::remove_const_t<decltype(active)>;
  if constexpr (Plain<Index> && Traced<Active>) {
    return switch_stmt(replace_scalar_t<Active, Index>(index), targets,
                       std::forward<Arguments>(arguments)...);
  } else if constexpr (Plain<Index>) {
    if constexpr (detail::EndsInMask<Arguments...>) {
      if (!active) return detail::Nothing<Output>();
    }
    return detail::CallArm(arm, detail::CheckIndex("switch_stmt", index, count), arguments...);
  } else {
    const mask_t<Index> lanes = active;
    return detail::RunArms<"switch", Output>(detail::Flatten(index, lanes), count, arm,
                                             std::forward<Arguments>(arguments)...);
  }
}

struct ScanOptions {
  // It is needed if there are no `xs`.
  std::optional<int64_t> length = std::nullopt;
  bool reverse = false;
  // The bytes that reverse mode may keep. Beyond them it computes steps again.
  std::optional<int64_t> memory_budget = std::nullopt;
};

namespace detail {

// A tensor for each array of `outputs`, from `list`.
template <typename T>
auto Stacked(const T& outputs, const Value& list, size_t& next) {
  if constexpr (IsTuple<T>) {
    return std::apply(
        [&](const auto&... parts) {
          return std::tuple<decltype(Stacked(parts, list, next))...>{Stacked(parts, list, next)...};
        },
        outputs);
  } else {
    static_assert(Traced<T>,
                  "tracejit: a step's outputs must be traced arrays, or a tuple of them.");
    return Unpack<Tensor<scalar_t<T>, backend_v<T>>>(list.items[next++]);
  }
}

// The arrays of a step's outputs, with vectors whole.
template <typename T>
void PackOutputs(Packer& pack, const T& outputs, Values& values) {
  if constexpr (IsTuple<T>) {
    std::apply([&](const auto&... parts) { (PackOutputs(pack, parts, values), ...); }, outputs);
  } else {
    values.push_back(pack(outputs));
  }
}

}  // namespace detail

// Runs `step(carry, x)` for each row of `xs`: along the first axis of a tensor, and along the lanes
// of other arrays. It returns a pair of the next carry and its outputs, and may couple the lanes.
// The result is a pair of the last carry and the outputs, each stacked into a tensor.
template <typename Step, typename Start, detail::IsTree Rows>
  requires(!detail::IsNumber<Rows>)
auto scan(Step step, Start start, const Rows& xs, const ScanOptions& options = {}) {
  using Carry = detail::Owning<Start>;
  using Row = detail::Owning<Rows>;
  Carry carry = std::move(start);
  using Outputs = detail::Owning<decltype(std::get<1>(step(carry, std::declval<Row&>())))>;
  std::optional<Outputs> like;
  const auto run = [&](detail::Value* arguments, detail::Reply reply) {
    Carry current = detail::Refill(carry, arguments[0]);
    Row x = detail::Refill(xs, arguments[1]);
    const auto pair = step(current, x);
    const Carry next = std::get<0>(pair);
    detail::Reconcile("scan", carry, next);
    detail::Packer pack;
    detail::Values outputs;
    detail::PackOutputs(pack, std::get<1>(pair), outputs);
    if (!like) like.emplace(std::get<1>(pair));
    reply(detail::Flatten(next), outputs);
  };
  const auto listed = [](std::optional<int64_t> number) {
    return number ? Shape{*number} : Shape();
  };
  const detail::Result result = detail::Invoke<"scan">(
      detail::Flatten(carry), detail::Flatten(xs), detail::MakeCallback(run),
      listed(options.length), options.reverse, listed(options.memory_budget));
  size_t next = 0;
  return std::pair(detail::Refill(carry, result[0]), detail::Stacked(*like, result[1], next));
}

// Returns the carry after `length` steps of `carry = step(carry)`.
template <typename Step, typename Start>
detail::Owning<Start> scan(Step step, Start start, int64_t length) {
  using Carry = detail::Owning<Start>;
  Carry carry = std::move(start);
  if (detail::Flatten(carry).empty() && length >= 0) {
    for (int64_t i = 0; i < length; ++i) carry = step(carry);
    return carry;
  }
  const auto whole = [&](Carry& current, std::tuple<>) {
    return std::pair(Carry(step(current)), std::tuple());
  };
  return scan(whole, std::move(carry), std::tuple(), {.length = length}).first;
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_CONTROL_H_
