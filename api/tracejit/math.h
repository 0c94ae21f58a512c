// Functions of each element, with the names and meanings that they have in Python. Plain numbers go
// to the C library, whose last bits may differ from those of a kernel.

#ifndef TRACEJIT_MATH_H_
#define TRACEJIT_MATH_H_

#include <tracejit/detail/elementwise.h>
#include <tracejit/operators.h>
#include <tracejit/traits.h>

#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

namespace tracejit::inline v0 {

// `plain` is the function for plain numbers.
#define TRACEJIT_UNARY(Concept, name, plain)       \
  template <Concept T>                             \
  T name(const T& a) {                             \
    return detail::ApplyExtended<#name>(plain, a); \
  }
#define TRACEJIT_FORMULA(name, formula) \
  TRACEJIT_UNARY(Floating, name, [](auto x) { return formula; })
#define TRACEJIT_STANDARD(name) TRACEJIT_FORMULA(name, std::name(x))

TRACEJIT_STANDARD(sqrt)
TRACEJIT_STANDARD(cbrt)
TRACEJIT_STANDARD(floor)
TRACEJIT_STANDARD(ceil)
TRACEJIT_STANDARD(trunc)
TRACEJIT_STANDARD(exp)
TRACEJIT_STANDARD(exp2)
TRACEJIT_STANDARD(expm1)
TRACEJIT_STANDARD(log)
TRACEJIT_STANDARD(log2)
TRACEJIT_STANDARD(log1p)
TRACEJIT_STANDARD(sin)
TRACEJIT_STANDARD(cos)
TRACEJIT_STANDARD(tan)
TRACEJIT_STANDARD(asin)
TRACEJIT_STANDARD(acos)
TRACEJIT_STANDARD(atan)
TRACEJIT_STANDARD(sinh)
TRACEJIT_STANDARD(cosh)
TRACEJIT_STANDARD(tanh)
TRACEJIT_STANDARD(asinh)
TRACEJIT_STANDARD(acosh)
TRACEJIT_STANDARD(atanh)
TRACEJIT_STANDARD(erf)
TRACEJIT_STANDARD(erfc)
TRACEJIT_STANDARD(lgamma)
TRACEJIT_FORMULA(round, std::nearbyint(x))  // Ties go to even.
TRACEJIT_FORMULA(rsqrt, 1 / std::sqrt(x))
TRACEJIT_FORMULA(sigmoid, 1 / (1 + std::exp(-x)))
TRACEJIT_FORMULA(softplus, (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))))
// These three clip their argument to the domain, and have finite derivatives at its ends.
TRACEJIT_FORMULA(safe_sqrt, std::sqrt(x < 0 ? 0 : x))
TRACEJIT_FORMULA(safe_asin, std::asin(x < -1 ? -1 : std::min(x, decltype(x){1})))
TRACEJIT_FORMULA(safe_acos, std::acos(x < -1 ? -1 : std::min(x, decltype(x){1})))
TRACEJIT_UNARY(Floating, erfinv, detail::ByLibrary())
TRACEJIT_UNARY(Floating, digamma, detail::ByLibrary())
TRACEJIT_UNARY(Numeric, sign, [](auto x) { return x >= 0 ? 1 : -1; })

#define TRACEJIT_BITS(name, function) \
  TRACEJIT_UNARY(Integral, name,      \
                 [](auto x) { return function(std::make_unsigned_t<decltype(x)>(x)); })
TRACEJIT_BITS(popcnt, std::popcount)
TRACEJIT_BITS(lzcnt, std::countl_zero)
TRACEJIT_BITS(tzcnt, std::countr_zero)
TRACEJIT_UNARY(Integral, brev, detail::ByLibrary())

#undef TRACEJIT_BITS
#undef TRACEJIT_STANDARD
#undef TRACEJIT_FORMULA
#undef TRACEJIT_UNARY

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define TRACEJIT_BINARY(Concept, name, plain)         \
  template <Numeric A, Numeric B>                     \
    requires Concept<detail::Common<A, B>>            \
  detail::Common<A, B> name(const A& a, const B& b) { \
    return detail::Apply<#name>(plain, a, b);         \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define TRACEJIT_FORMULA(Concept, name, formula) \
  TRACEJIT_BINARY(Concept, name, [](auto x, auto y) { return formula; })

// A NaN wins in the first two, and loses in the next two.
TRACEJIT_FORMULA(Numeric, minimum, x < y || std::isnan(x) ? x : y)
TRACEJIT_FORMULA(Numeric, maximum, x > y || std::isnan(x) ? x : y)
TRACEJIT_FORMULA(Floating, fmin, std::fmin(x, y))
TRACEJIT_FORMULA(Floating, fmax, std::fmax(x, y))
TRACEJIT_FORMULA(Floating, atan2, std::atan2(x, y))
TRACEJIT_FORMULA(Floating, hypot, std::hypot(x, y))
TRACEJIT_FORMULA(Floating, copysign, std::copysign(x, y))
TRACEJIT_FORMULA(Numeric, mulsign, y >= 0 ? x : -x)
TRACEJIT_BINARY(Floating, logaddexp, detail::ByLibrary())
TRACEJIT_BINARY(Integral, mul_hi, detail::ByLibrary())

#undef TRACEJIT_FORMULA
#undef TRACEJIT_BINARY

// The absolute value, or the magnitude of a complex number or a quaternion.
template <Numeric T>
auto abs(const T& a) {
  if constexpr (detail::IsHypercomplex<T>) {
    return detail::ApplyWhole<"abs", typename T::Entry, T>(a);
  } else {
    return detail::Apply<"abs">([](auto x) { return x > 0 ? x : 0 - x; }, a);
  }
}

// The reciprocal, or the inverse of a matrix.
template <Floating T>
T rcp(const T& a) {
  if constexpr (detail::IsSpecial<T>) {
    return detail::ApplyWhole<"rcp", T, T>(a);
  } else {
    return detail::Apply<"rcp">([](auto x) { return 1 / x; }, a);
  }
}

// A small plain integer as the exponent becomes a few multiplications.
template <Numeric A, Numeric B>
  requires(Floating<detail::Common<A, B>> && !detail::IsMatrix<detail::Common<A, B>>)
detail::Common<A, B> pow(const A& base, const B& exponent) {
  if constexpr (Traced<A> && std::is_integral_v<B>) {
    return detail::Call<A, "integer_power">(base, exponent);
  } else {
    return detail::ApplyExtended<"power">([](auto x, auto y) { return std::pow(x, y); }, base,
                                          exponent);
  }
}

template <Numeric T>
T square(const T& a) {
  return static_cast<T>(a * a);
}

template <Floating T>
std::pair<T, T> sincos(const T& a) {
  return {tracejit::sin(a), tracejit::cos(a)};
}

// a * b + c, rounded once.
template <Numeric A, Numeric B, Numeric C>
auto fma(const A& a, const B& b, const C& c) {
  using Type = detail::Common<A, B, C>;
  if constexpr (!Floating<Type> || detail::IsSpecial<Type>) {
    return (a * b) + c;
  } else {
    return detail::Apply<"fma">([](auto x, auto y, auto z) { return std::fma(x, y, z); }, a, b, c);
  }
}

// Exactly `a` at 0, and exactly `b` at 1.
template <Numeric A, Numeric B, Numeric T>
  requires Floating<detail::Common<A, B, T>>
detail::Common<A, B, T> lerp(const A& a, const B& b, const T& t) {
  using Type = detail::Common<A, B, T>;
  if constexpr (detail::IsSpecial<T>) {
    return (b * t) + (a - (a * t));
  } else {
    const auto plain = [](auto x, auto y, auto s) { return std::fma(y, s, std::fma(x, -s, x)); };
    return detail::ApplyEach<"lerp", Type, Type>(plain, detail::AsTerm<Type>(a),
                                                 detail::AsTerm<Type>(b), t);
  }
}

// A NaN stays one. At either bound the derivative is that of `value`.
template <Numeric T, Numeric Low, Numeric High>
detail::Common<T, Low, High> clip(const T& value, const Low& low, const High& high) {
  const auto plain = [](auto x, auto a, auto b) { return minimum(maximum(x, a), b); };
  return detail::Apply<"clip">(plain, value, low, high);
}

template <Floating T>
mask_t<T> isnan(const T& a) {
  return a != a;
}

template <Floating T>
mask_t<T> isinf(const T& a) {
  return tracejit::abs(a) == std::numeric_limits<float>::infinity();
}

template <Floating T>
mask_t<T> isfinite(const T& a) {
  return tracejit::abs(a) < std::numeric_limits<float>::infinity();
}

// `a` where `mask` is true, and `b` elsewhere. tree.h extends it to structs.
template <Boolean Mask, Numeric A, Numeric B>
auto select(const Mask& mask, const A& a, const B& b) {
  using Type =
      std::conditional_t<detail::IsNumber<Mask>, detail::Common<A, B>, detail::Common<Mask, A, B>>;
  const auto plain = [](auto is_first, auto x, auto y) { return is_first != 0 ? x : y; };
  return detail::ApplyEach<"select", Type, Type>(plain, mask, detail::AsTerm<Type>(a),
                                                 detail::AsTerm<Type>(b));
}

// The same bits as a `Target`, whose elements have the same size.
template <Numeric Target, Numeric T>
Target reinterpret_array(const T& a) {
  if constexpr (detail::IsNested<T>) {
    return Target::generate([&](size_t i) {
      return reinterpret_array<typename Target::Entry>(detail::EntryOf<Target>(a, i));
    });
  } else if constexpr (Plain<T>) {
    return std::bit_cast<Target>(a);
  } else {
    return detail::Call<Target, "reinterpret_array">(detail::TypeOf<Target>(), a);
  }
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_MATH_H_
