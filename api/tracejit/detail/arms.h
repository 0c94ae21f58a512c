// What branches, switches and virtual calls share.

#ifndef TRACEJIT_DETAIL_ARMS_H_
#define TRACEJIT_DETAIL_ARMS_H_

#include <tracejit/detail/call.h>
#include <tracejit/traits.h>
#include <tracejit/tree.h>

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tracejit::inline v0 {
namespace detail {

template <typename T>
inline constexpr bool kHasReferences = false;
template <typename... Parts>
inline constexpr bool kHasReferences<std::tuple<Parts...>> = (std::is_reference_v<Parts> || ...);

// What an arm's result becomes when lanes of a `Choice` choose: plain numbers get lanes too.
template <typename Choice, typename T>
struct Lifted {
  using type = T;
};
template <Traced Choice, Plain T>
struct Lifted<Choice, T> {
  using type = WithLeaf<T, replace_scalar_t<Choice, ScalarOf<ElementOf<scalar_t<T>>()>>>;
};
template <typename Choice, typename T>
using ArmResult = typename Lifted<Choice, std::remove_cvref_t<T>>::type;

// A tree that the arms cannot change for the caller is copied, so that no other thread sees it
// enter them. Any other argument is passed on by reference.
template <typename T>
inline constexpr bool kIsCopied =
    IsTree<T> && (!std::is_lvalue_reference_v<T> || std::is_const_v<std::remove_reference_t<T>>);

template <typename T>
using Held = std::conditional_t<kIsCopied<T>, std::remove_cvref_t<T>, T&>;

// Has the library's function `kName` record `arm(number, arguments...)` for each of `count` arms,
// and merge their results.
template <Name kName, typename Output, typename Choice, typename Arm, typename... Arguments>
Output RunArms(const Choice& choice, size_t count, const Arm& arm, Arguments&&... arguments) {
  std::tuple<Held<Arguments>...> held(arguments...);
  Values copies;
  Values references;
  [[maybe_unused]] const auto note = [](const auto& argument, Values& list) {
    if constexpr (IsTree<decltype(argument)>) {
      for (const Value& array : Flatten(argument)) list.push_back(array);
    }
  };
  std::apply([&](auto&... each) { (note(each, kIsCopied<Arguments> ? copies : references), ...); },
             held);

  using Tree = std::conditional_t<std::is_void_v<Output>, std::tuple<>, Output>;
  std::optional<Tree> like;
  const auto call = [&](size_t number) -> Output {
    return std::apply([&](auto&... each) -> Output { return arm(number, each...); }, held);
  };
  const auto run = [&](Value* given, Reply reply) {
    const auto number = Unpack<size_t>(given[0]);
    if constexpr (std::is_void_v<Output>) {
      call(number);
    } else {
      const Tree result = call(number);
      Reconcile(kName.text, like ? *like : like.emplace(result), result);
      reply(Flatten(result));
    }
  };
  const Result merged = Invoke<kName>(choice, count, MakeCallback(run), copies, references);
  if constexpr (!std::is_void_v<Output>) return Refill(*like, merged.value);
}

template <typename Targets>
const auto& FirstTarget(const Targets& targets) {
  if constexpr (IsTuple<Targets>) {
    return std::get<0>(targets);
  } else {
    return targets[0];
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
    return targets[number](arguments...);
  } else {
    if constexpr (kFirst + 1 < std::tuple_size_v<Targets>) {
      if (number != kFirst) return CallTarget<Output, kFirst + 1>(targets, number, arguments...);
    }
    return std::get<kFirst>(targets)(arguments...);
  }
}

}  // namespace detail
}  // namespace tracejit::inline v0

#endif  // TRACEJIT_DETAIL_ARMS_H_
