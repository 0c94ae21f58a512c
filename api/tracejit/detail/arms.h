// What branches, switches and virtual calls share.

#ifndef TRACEJIT_DETAIL_ARMS_H_
#define TRACEJIT_DETAIL_ARMS_H_

#include <tracejit/create.h>
#include <tracejit/detail/call.h>
#include <tracejit/detail/object_table.h>
#include <tracejit/error.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace tracejit::inline v0 {
namespace detail {

// The type that holds the results of all arms.
template <typename First, typename... Others>
struct Joint {
  using type = First;
};
template <typename A, typename B>
struct JointOfTwo : std::common_type<A, B> {};
template <Numeric A, Numeric B>
  requires(!std::is_same_v<A, B>)
struct JointOfTwo<A, B> {
  using type = Common<A, B>;
};
template <typename... As, typename... Bs>
struct JointOfTwo<std::tuple<As...>, std::tuple<Bs...>> {
  using type = std::tuple<typename JointOfTwo<As, Bs>::type...>;
};
template <typename A, typename B, typename C, typename D>
struct JointOfTwo<std::pair<A, B>, std::pair<C, D>> {
  using type = std::pair<typename JointOfTwo<A, C>::type, typename JointOfTwo<B, D>::type>;
};
template <typename A, typename B, typename... Others>
struct Joint<A, B, Others...> : Joint<typename JointOfTwo<A, B>::type, Others...> {};

// What an arm's result becomes when lanes of a `Choice` choose: plain numbers get lanes too.
template <typename Choice, typename T>
struct Lifted {
  using type = T;
};
template <Traced Choice, Plain T>
struct Lifted<Choice, T> {
  using type = WithLeaf<T, replace_scalar_t<Choice, ScalarOf<ElementOf<scalar_t<T>>()>>>;
};
template <typename Choice, typename... Parts>
struct Lifted<Choice, std::tuple<Parts...>> {
  using type = std::tuple<typename Lifted<Choice, Parts>::type...>;
};
template <typename Choice, typename A, typename B>
struct Lifted<Choice, std::pair<A, B>> {
  using type = std::pair<typename Lifted<Choice, A>::type, typename Lifted<Choice, B>::type>;
};
template <typename Choice, typename... Results>
using ArmResult = typename Lifted<Choice, typename Joint<Owning<Results>...>::type>::type;

// A last argument that is a mask turns lanes off.
template <typename... Arguments>
using LastOf = std::remove_cvref_t<
    std::tuple_element_t<sizeof...(Arguments), std::tuple<std::nullptr_t, Arguments...>>>;
template <typename... Arguments>
concept EndsInMask = Boolean<LastOf<Arguments...>> && IsLanes<LastOf<Arguments...>>;

// That mask, or true.
template <typename... Arguments>
auto ActiveOf([[maybe_unused]] const Arguments&... arguments) {
  if constexpr (EndsInMask<Arguments...>) {
    return std::get<sizeof...(Arguments) - 1>(std::tie(arguments...));
  } else {
    return true;
  }
}

// `arm(number, arguments...)`, with a constant true in place of that mask. So a function that
// takes its last argument for an output does not compile.
template <typename Arm, typename... Arguments>
auto CallArm(const Arm& arm, size_t number, Arguments&... arguments) {
  if constexpr (EndsInMask<Arguments...>) {
    const LastOf<Arguments...> on = true;
    return [&]<size_t... kPositions>(std::index_sequence<kPositions...>) {
      return arm(number, std::get<kPositions>(std::tie(arguments...))..., on);
    }(std::make_index_sequence<sizeof...(Arguments) - 1>());
  } else {
    return arm(number, arguments...);
  }
}

// What lanes get that call nothing.
template <typename Output>
Output Nothing() {
  if constexpr (!std::is_void_v<Output>) return zeros<Output>();
}

// Whether the arms cannot change an argument for the caller.
template <typename T>
inline constexpr bool kIsInput =
    !kHasReferences<T> &&
    (!std::is_lvalue_reference_v<T> || std::is_const_v<std::remove_reference_t<T>>);

// Such a tree is copied, so that no other thread sees it enter them, unless the copy could be only
// a base of the object. Any other argument is passed on by reference.
template <typename T>
using Held =
    std::conditional_t<IsTree<T> && kIsInput<T> && !std::is_polymorphic_v<std::remove_cvref_t<T>>,
                       std::remove_cvref_t<T>, T&>;

// The arguments of a statement's arms.
template <typename... Arguments>
class ArmArguments {
 public:
  explicit ArmArguments(Arguments&... arguments) : held_(arguments...) {
    VisitAll([&]<typename T>(const T& leaf, bool is_input) {
      if constexpr (IsHandle<T>) (is_input ? inputs : references).push_back(Packer()(leaf));
      if constexpr (std::is_same_v<T, ObjectTable>) tables_.push_back(leaf);
    });
  }

  template <typename Arm>
  auto Pass(const Arm& arm, size_t number) {
    return std::apply([&](auto&... each) { return CallArm(arm, number, each...); }, held_);
  }

  // Assigning to a std::vector, or swapping two, exchanges their variables. This puts back
  // `originals`, and assigns to those. It does nothing, and returns false, if their number differs.
  bool Restore(const Value& originals) {
    size_t count = 0;
    bool is_changed = false;
    VisitAll([&]<typename T>(const T& leaf, bool) {
      if constexpr (IsHandle<T>) {
        is_changed |= count < originals.size && ArrayOf(leaf) != originals.items[count].array;
        ++count;
      }
    });
    if (count != originals.size) return false;
    if (is_changed) PutBack(originals);
    return true;
  }

  Values inputs;
  Values references;

 private:
  void PutBack(const Value& originals) {
    std::vector<Result> contents;
    VisitAll([&]<typename T>(const T& leaf, bool) {
      if constexpr (IsHandle<T>) contents.push_back(Invoke<"copy">(leaf));
    });
    size_t next = 0;
    VisitAll([&]<typename T>(T& leaf, bool) {
      if constexpr (IsHandle<T>) {
        Exchange(leaf, originals.items[next]);
        Invoke<"assign">(leaf, contents[next].value);
      }
      if constexpr (IsHandle<std::remove_const_t<T>>) ++next;
    });
    next = 0;
    VisitAll([&]<typename T>(T& leaf, bool) {
      if constexpr (std::is_same_v<T, ObjectTable>) leaf.Join(tables_.at(next));
      if constexpr (std::is_same_v<const T, const ObjectTable>) ++next;
    });
  }

  // Calls `visit(leaf, is_input)`, first for the inputs. It passes over constant trees that were
  // not copied, which the arms then read as they do what they capture.
  template <typename Function>
  void VisitAll(const Function& visit) {
    for (const bool inputs_now : {true, false}) {
      [[maybe_unused]] const auto one = [&]<typename T>(T& argument, bool is_input) {
        if constexpr (IsTree<T> && (!std::is_const_v<T> || kHasReferences<T>)) {
          if (is_input == inputs_now) Visit([&](auto& leaf) { visit(leaf, is_input); }, argument);
        }
      };
      std::apply([&](auto&... each) { (one(each, kIsInput<Arguments>), ...); }, held_);
    }
  }

  std::tuple<Held<Arguments>...> held_;
  std::vector<ObjectTable> tables_;
};

// Has the library's function `kName` record `arm(number, arguments...)` for each of `count` arms,
// and merge their results. `choice` are the arrays by which lanes choose.
template <Name kName, typename Output, typename Arm, typename... Arguments>
Output RunArms(const Values& choice, size_t count, const Arm& arm, Arguments&&... arguments) {
  ArmArguments<Arguments...> held(arguments...);
  using Tree = std::conditional_t<std::is_void_v<Output>, std::tuple<>, Output>;
  std::optional<Tree> like;
  const auto call = [&](size_t number, const Value& originals) -> Tree {
    try {
      if constexpr (std::is_void_v<Output>) {
        held.Pass(arm, number);
        return {};
      } else {
        return held.Pass(arm, number);
      }
    } catch (...) {
      held.Restore(originals);
      throw;
    }
  };
  const auto run = [&](Value* given, Reply reply) {
    const Tree result = call(Unpack<size_t>(given[0]), given[1]);
    if (!held.Restore(given[1])) {
      throw Error(ErrorCode::kRuntime, std::string("tracejit::") + kName.text +
                                           "(): a function changed the size of a std::vector among "
                                           "its arguments. It must be the same in all lanes.");
    }
    if constexpr (!std::is_void_v<Output>) {
      Reconcile(kName.text, like ? *like : like.emplace(result), result);
      reply(Flatten(result));
    }
  };
  const Result merged =
      Invoke<kName>(choice, count, MakeCallback(run), held.inputs, held.references);
  if constexpr (!std::is_void_v<Output>) return Refill(*like, merged.value);
}

// Only for its type: what all of `targets` give.
template <typename Choice, typename Targets, typename... Arguments>
auto TargetsResult(const Targets& targets, Arguments&... arguments) {
  if constexpr (IsTuple<Targets>) {
    return std::apply(
        [&](const auto&... each) {
          return std::type_identity<ArmResult<Choice, decltype(each(arguments...))...>>();
        },
        targets);
  } else {
    return std::type_identity<ArmResult<Choice, decltype(targets[0](arguments...))>>();
  }
}

template <typename Targets>
size_t CountTargets([[maybe_unused]] const Targets& targets) {
  if constexpr (IsTuple<Targets>) {
    return std::tuple_size_v<Targets>;
  } else {
    return std::size(targets);
  }
}

template <typename Output, size_t kFirst = 0, typename Targets, typename... Arguments>
Output CallTarget(const Targets& targets, [[maybe_unused]] size_t number, Arguments&... arguments) {
  if constexpr (!IsTuple<Targets>) {
    return static_cast<Output>(targets[number](arguments...));
  } else {
    if constexpr (kFirst + 1 < std::tuple_size_v<Targets>) {
      if (number != kFirst) return CallTarget<Output, kFirst + 1>(targets, number, arguments...);
    }
    return static_cast<Output>(std::get<kFirst>(targets)(arguments...));
  }
}

}  // namespace detail
}  // namespace tracejit::inline v0

#endif  // TRACEJIT_DETAIL_ARMS_H_
