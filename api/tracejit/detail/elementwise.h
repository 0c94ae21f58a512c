// Applies an operation to operands of any mixture of numeric types.

#ifndef TRACEJIT_DETAIL_ELEMENTWISE_H_
#define TRACEJIT_DETAIL_ELEMENTWISE_H_

#include <tracejit/array.h>
#include <tracejit/detail/call.h>
#include <tracejit/jit_array.h>
#include <tracejit/traits.h>

#include <cstddef>
#include <type_traits>

namespace tracejit::inline v0 {
namespace detail {

// What `operand` has for entry `i` of a `Whole`. A shallower operand broadcasts.
template <typename Whole, typename T>
const auto& EntryOf(const T& operand, [[maybe_unused]] size_t i) {
  if constexpr (kDepth<T> == kDepth<Whole>) {
    static_assert(T::kSize == Whole::kSize, "tracejit: the operands differ in size.");
    return operand[i];
  } else {
    return operand;
  }
}

// The library does the operation on whole operands, with the elements and backend of `Type`.
template <Name kName, typename Output, typename Type, typename... Operands>
Output ApplyWhole(const Operands&... operands) {
  return Call<Output, kName>(TypeOf<leaf_t<Type>>(), operands...);
}

// In place of the function for plain numbers, it leaves those to the library too.
struct ByLibrary {};

// Entry by entry, in `Type`. `plain` does it for plain numbers.
template <Name kName, typename Output, typename Type, typename Function, typename... Operands>
Output ApplyEach([[maybe_unused]] const Function& plain, const Operands&... operands) {
  if constexpr (IsNested<Type>) {
    return Output::generate([&](size_t i) {
      return ApplyEach<kName, typename Output::Entry, typename Type::Entry>(
          plain, EntryOf<Type>(operands, i)...);
    });
  } else if constexpr (IsNumber<Type> && !std::is_same_v<Function, ByLibrary>) {
    return static_cast<Output>(plain(static_cast<Type>(operands)...));
  } else {
    return ApplyWhole<kName, Output, Type>(operands...);
  }
}

template <Name kName, typename Function, typename... Operands>
Common<Operands...> Apply(const Function& plain, const Operands&... operands) {
  using Type = Common<Operands...>;
  return ApplyEach<kName, Type, Type>(plain, operands...);
}

// Beside a matrix, a complex number or a quaternion, a single value is a multiple of the unit.
template <typename Type, typename T>
decltype(auto) AsTerm(const T& operand) {
  if constexpr (IsSpecial<Type> && kDepth<T> < kDepth<Type>) {
    return Type(operand);
  } else {
    return (operand);
  }
}

// For sums and comparisons.
template <Name kName, typename Output, typename Function, typename A, typename B>
Output ApplyToTerms(const Function& plain, const A& a, const B& b) {
  using Type = Common<A, B>;
  return ApplyEach<kName, Output, Type>(plain, AsTerm<Type>(a), AsTerm<Type>(b));
}

// For functions that extend from the real numbers to complex ones and quaternions.
template <Name kName, typename Function, typename... Operands>
Common<Operands...> ApplyExtended(const Function& plain, const Operands&... operands) {
  using Type = Common<Operands...>;
  if constexpr (IsHypercomplex<Type>) {
    return ApplyWhole<kName, Type, Type>(operands...);
  } else {
    return ApplyEach<kName, Type, Type>(plain, operands...);
  }
}

}  // namespace detail
}  // namespace tracejit::inline v0

#endif  // TRACEJIT_DETAIL_ELEMENTWISE_H_
