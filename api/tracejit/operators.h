// The operators of arrays. Operands are promoted and broadcast.
//
// On traced integers `/` and `%` round towards zero, as C++ does, and give 0 for a divisor of 0.
// `&&` and `||` of arrays evaluate both sides.

#ifndef TRACEJIT_OPERATORS_H_
#define TRACEJIT_OPERATORS_H_

#include <tracejit/array.h>
#include <tracejit/detail/elementwise.h>
#include <tracejit/traits.h>

#include <cstddef>
#include <type_traits>

namespace tracejit::inline v0 {
namespace detail {

template <typename A, typename B>
concept BothBits = Numeric<A> && Numeric<B> && !Floating<A> && !Floating<B>;

// The type of a product in which an operand is special: a vector if the other is one.
template <typename A, typename B>
using Product =
    std::conditional_t<IsVector<A> || IsVector<B>,
                       WithLeaf<std::conditional_t<IsVector<A>, A, B>, leaf_t<Common<A, B>>>,
                       Common<A, B>>;

}  // namespace detail

template <Numeric A, Numeric B>
detail::Common<A, B> operator+(const A& a, const B& b) {
  return detail::ApplyToTerms<"add", detail::Common<A, B>>([](auto x, auto y) { return x + y; }, a,
                                                           b);
}

template <Numeric A, Numeric B>
detail::Common<A, B> operator-(const A& a, const B& b) {
  return detail::ApplyToTerms<"sub", detail::Common<A, B>>([](auto x, auto y) { return x - y; }, a,
                                                           b);
}

template <Numeric A, Numeric B>
auto operator*(const A& a, const B& b) {
  using detail::IsMatrix, detail::IsNested, detail::IsSpecial, detail::IsVector;
  if constexpr (!IsNested<A> || !IsNested<B> || !(IsSpecial<A> || IsSpecial<B>)) {
    return detail::Apply<"mul">([](auto x, auto y) { return x * y; }, a, b);
  } else {
    using Output = detail::Product<A, B>;
    static_assert(A::kSize == B::kSize, "tracejit: the factors differ in size.");
    static_assert(
        IsMatrix<A> || IsMatrix<B> || !IsVector<Output>,
        "tracejit: use quat_apply() to rotate a vector, or convert it to the other type.");
    if constexpr (Plain<Output> && IsMatrix<A> && detail::kDepth<A> == 2) {
      return Output::generate([&](size_t row) {
        auto total = a[row][0] * b[0];
        for (size_t k = 1; k < A::kSize; ++k) total = total + (a[row][k] * b[k]);
        return total;
      });
    } else {
      return detail::ApplyWhole<"mul", Output, Output>(a, b);
    }
  }
}

template <Numeric A, Numeric B>
auto operator/(const A& a, const B& b) {
  if constexpr (detail::IsSpecial<B> || (detail::IsSpecial<A> && detail::IsNested<B>)) {
    static_assert(!detail::IsVector<B>, "tracejit: only a vector can be divided by a vector.");
    return detail::ApplyWhole<"div", detail::Product<A, B>, detail::Common<A, B>>(a, b);
  } else {
    return detail::Apply<"div">([](auto x, auto y) { return x / y; }, a, b);
  }
}

#define TRACEJIT_BIT_OPERATOR(symbol, name)                                      \
  template <Numeric A, Numeric B>                                                \
    requires detail::BothBits<A, B>                                              \
  detail::Common<A, B> operator symbol(const A& a, const B& b) {                 \
    return detail::Apply<name>([](auto x, auto y) { return x symbol y; }, a, b); \
  }
TRACEJIT_BIT_OPERATOR(%, "mod")
TRACEJIT_BIT_OPERATOR(&, "and")
TRACEJIT_BIT_OPERATOR(|, "or")
TRACEJIT_BIT_OPERATOR(^, "xor")
TRACEJIT_BIT_OPERATOR(<<, "lshift")
TRACEJIT_BIT_OPERATOR(>>, "rshift")
#undef TRACEJIT_BIT_OPERATOR

#define TRACEJIT_COMPARISON(symbol, name, first, second)                                       \
  template <Numeric A, Numeric B>                                                              \
  mask_t<detail::Common<A, B>> operator symbol(const A& a, const B& b) {                       \
    return detail::ApplyToTerms<name, mask_t<detail::Common<A, B>>>(                           \
        [](auto first##_entry, auto second##_entry) { return a_entry symbol b_entry; }, first, \
        second);                                                                               \
  }
TRACEJIT_COMPARISON(==, "eq", a, b)
TRACEJIT_COMPARISON(!=, "ne", a, b)
TRACEJIT_COMPARISON(<, "lt", a, b)
TRACEJIT_COMPARISON(<=, "le", a, b)
TRACEJIT_COMPARISON(>, "lt", b, a)
TRACEJIT_COMPARISON(>=, "le", b, a)
#undef TRACEJIT_COMPARISON

template <Numeric T>
T operator+(const T& a) {
  return a;
}

template <Numeric T>
T operator-(const T& a) {
  return detail::Apply<"neg">([](auto x) { return -x; }, a);
}

template <Boolean T>
T operator!(const T& a) {
  return detail::Apply<"not">([](bool x) { return !x; }, a);
}

// Use `!` for masks, as `~` of a plain bool is an int.
template <Integral T>
T operator~(const T& a) {
  return detail::Apply<"not">([](auto x) { return ~x; }, a);
}

template <Boolean A, Boolean B>
detail::Common<A, B> operator&&(const A& a, const B& b) {
  return a & b;
}

template <Boolean A, Boolean B>
detail::Common<A, B> operator||(const A& a, const B& b) {
  return a | b;
}

#define TRACEJIT_UPDATE(symbol)                \
  template <Numeric A, Numeric B>              \
    requires(!detail::IsNumber<A>)             \
  A& operator symbol## = (A & a, const B& b) { \
    return a = static_cast<A>(a symbol b);     \
  }
TRACEJIT_UPDATE(+)
TRACEJIT_UPDATE(-)
TRACEJIT_UPDATE(*)
TRACEJIT_UPDATE(/)
TRACEJIT_UPDATE(%)
TRACEJIT_UPDATE(&)
TRACEJIT_UPDATE(|)
TRACEJIT_UPDATE(^)
TRACEJIT_UPDATE(<<)
TRACEJIT_UPDATE(>>)
#undef TRACEJIT_UPDATE

template <detail::IsFlat T>
T& operator++(T& a) {
  return a += 1;
}

template <detail::IsFlat T>
T& operator--(T& a) {
  return a -= 1;
}

template <detail::IsFlat T>
T operator++(T& a, int) {
  T before = a;
  ++a;
  return before;
}

template <detail::IsFlat T>
T operator--(T& a, int) {
  T before = a;
  --a;
  return before;
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_OPERATORS_H_
