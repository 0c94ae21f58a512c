// What each primitive op computes on native C++ types, as the top of ir/base/op.h defines it.
//
// Everything is inline and free of branches and traps, so that loops over it vectorise. For that,
// GCC also needs -O3, -fno-trapping-math and an instruction set that has the operation.

#ifndef IR_BASE_PRIMITIVES_H_
#define IR_BASE_PRIMITIVES_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>

#include "ir/base/half.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::primitives {

// 0 or 1. Loops over the built-in bool vectorise poorly.
enum class Bool : uint8_t {};

// The C++ type that holds an element of `type`, with the same bytes.
template <Type type>
using Native = std::tuple_element_t<static_cast<size_t>(type),
                                    std::tuple<Bool, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                                               uint32_t, int64_t, uint64_t, Half, float, double>>;

// The inverse of Native.
template <typename T, int index = 0>
constexpr Type TypeOf() {
  if constexpr (std::is_same_v<T, Native<static_cast<Type>(index)>>) {
    return static_cast<Type>(index);
  } else {
    return TypeOf<T, index + 1>();
  }
}

// Returns `visitor(Native<type>{})`. Use it as `Dispatch(type, [&]<typename T>(T) { ... })`.
template <typename Visitor>
constexpr decltype(auto) Dispatch(Type type, Visitor&& visitor) {
  switch (type) {
    case Type::kBool: return visitor(Bool{});
    case Type::kInt8: return visitor(int8_t{});
    case Type::kUInt8: return visitor(uint8_t{});
    case Type::kInt16: return visitor(int16_t{});
    case Type::kUInt16: return visitor(uint16_t{});
    case Type::kInt32: return visitor(int32_t{});
    case Type::kUInt32: return visitor(uint32_t{});
    case Type::kInt64: return visitor(int64_t{});
    case Type::kUInt64: return visitor(uint64_t{});
    case Type::kFloat16: return visitor(Half{});
    case Type::kFloat32: return visitor(float{});
    default: return visitor(double{});
  }
}

// Whether the op table lets `op` take operands of type T.
template <Op op, typename T>
inline constexpr bool kAccepts = IsIn(TypeOf<T>(), Info(op).types);

// The unsigned integer with the size of T.
template <typename T>
using Unsigned = Native<UnsignedLike(TypeOf<T>())>;

template <typename T>
[[gnu::always_inline]] constexpr T FromBits(Bits bits) {
  return std::bit_cast<T>(static_cast<Unsigned<T>>(bits));
}

template <typename T>
[[gnu::always_inline]] constexpr Bits ToBits(T value) {
  return std::bit_cast<Unsigned<T>>(value);
}

namespace internal {

template <typename T>
inline constexpr unsigned kWidth = 8 * sizeof(T);

// Arithmetic in this type wraps, where a narrow unsigned type would be promoted to int.
template <typename T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <typename T>
[[gnu::always_inline]] constexpr Wrapping<T> ZeroExtend(T a) {
  return static_cast<Unsigned<T>>(a);
}

template <typename T>
[[gnu::always_inline]] constexpr T ReverseBits(T a) {
  using W = Wrapping<T>;
  W x = ZeroExtend(a);
#pragma GCC unroll 6
  for (unsigned step = 1; step < kWidth<T>; step *= 2) {
    const W lower = ~W{0} / ((W{1} << step) + 1);  // The lower `step` bits of each 2 * step.
    x = (x & lower) << step | (x >> step & lower);
  }
  return static_cast<T>(x);
}

template <typename T>
[[gnu::always_inline]] constexpr T Quotient(T a, T b) {
  bool undefined = b == 0;
  if constexpr (std::is_signed_v<T>) undefined |= (a == std::numeric_limits<T>::min()) & (b == -1);
  const T divisor = undefined ? T{1} : b;
  const T dividend = b == 0 ? T{0} : a;
  // Only floats have a vector division. With twice the bits, it truncates to the exact quotient.
  if constexpr (sizeof(T) <= 2) {
    return static_cast<T>(static_cast<float>(dividend) / static_cast<float>(divisor));
  } else if constexpr (sizeof(T) == 4) {
    return static_cast<T>(static_cast<double>(dividend) / static_cast<double>(divisor));
  } else {
    return dividend / divisor;
  }
}

template <typename T>
[[gnu::always_inline]] constexpr T HighProduct(T a, T b) {
  using Signed = std::conditional_t<sizeof(T) == 8, __int128_t,
                                    std::conditional_t<sizeof(T) == 4, int64_t, int32_t>>;
  using Plain = std::conditional_t<sizeof(T) == 8, __uint128_t,
                                   std::conditional_t<sizeof(T) == 4, uint64_t, uint32_t>>;
  using Wide = std::conditional_t<std::is_signed_v<T>, Signed, Plain>;
  return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b) >> kWidth<T>);
}

template <Op op, typename T>
[[gnu::always_inline]] constexpr T Shift(T a, T b) {
  constexpr Wrapping<T> kLast = kWidth<T> - 1;
  const Wrapping<T> count = ZeroExtend(b);
  if constexpr (op == Op::kShr && std::is_signed_v<T>) {
    return static_cast<T>(a >> (count < kLast ? count : kLast));
  } else {
    const Wrapping<T> kept = count <= kLast ? ZeroExtend(a) : 0;
    return static_cast<T>(op == Op::kShl ? kept << (count & kLast) : kept >> (count & kLast));
  }
}

template <typename To, typename From>
[[gnu::always_inline]] constexpr To Saturate(From a) {
  constexpr To kMin = std::numeric_limits<To>::min();
  constexpr To kMax = std::numeric_limits<To>::max();
  constexpr From kLow = static_cast<From>(kMin);
  constexpr From kPastHigh = 2 * static_cast<From>((kMax >> 1) + 1);
  const bool inside = (a > kLow) & (a < kPastHigh);
  const To truncated = static_cast<To>(inside ? a : From{0});
  const To below = a <= kLow ? kMin : To{0};
  const To above = a >= kPastHigh ? kMax : To{0};
  return static_cast<To>(truncated | below | above);
}

}  // namespace internal

// Op::kCast, between any two types.
template <typename To, typename From>
[[gnu::always_inline]] constexpr To Cast(From a) {
  if constexpr (std::is_same_v<To, From>) {
    return a;
  } else if constexpr (std::is_same_v<From, Half>) {
    return Cast<To>(HalfToFloat(a));
  } else if constexpr (std::is_same_v<From, Bool>) {
    return Cast<To>(static_cast<uint8_t>(a));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(a != 0);
  } else if constexpr (std::is_same_v<To, Half> && std::is_same_v<From, double>) {
    return DoubleToHalf(a);
  } else if constexpr (std::is_same_v<To, Half>) {
    // An integer that Float32 has to round overflows Float16 anyway.
    return FloatToHalf(static_cast<float>(a));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return internal::Saturate<To>(a);
  } else {
    return static_cast<To>(a);
  }
}

// The primitives of one operand, other than the conversions.
template <Op op, typename T>
  requires(kAccepts<op, T>)
[[gnu::always_inline]] inline T Apply(T a) {
  if constexpr (std::is_same_v<T, Half>) {
    return FloatToHalf(Apply<op>(HalfToFloat(a)));
  } else if constexpr (std::is_same_v<T, Bool>) {
    static_assert(op == Op::kNot);
    return static_cast<Bool>(static_cast<uint8_t>(a) ^ 1);
  } else if constexpr (std::is_floating_point_v<T>) {
    constexpr bool kSingle = std::is_same_v<T, float>;
    if constexpr (op == Op::kNeg) return -a;
    if constexpr (op == Op::kAbs) return kSingle ? __builtin_fabsf(a) : __builtin_fabs(a);
    if constexpr (op == Op::kSqrt) return kSingle ? __builtin_sqrtf(a) : __builtin_sqrt(a);
    if constexpr (op == Op::kFloor) return kSingle ? __builtin_floorf(a) : __builtin_floor(a);
    if constexpr (op == Op::kCeil) return kSingle ? __builtin_ceilf(a) : __builtin_ceil(a);
    if constexpr (op == Op::kRound) return kSingle ? __builtin_rintf(a) : __builtin_rint(a);
    if constexpr (op == Op::kTrunc) return kSingle ? __builtin_truncf(a) : __builtin_trunc(a);
  } else {
    const auto bits = static_cast<Unsigned<T>>(a);
    const auto negated = static_cast<T>(0 - internal::ZeroExtend(a));
    if constexpr (op == Op::kNeg) return negated;
    if constexpr (op == Op::kNot) return static_cast<T>(~a);
    if constexpr (op == Op::kAbs) return std::is_signed_v<T> && a < T{0} ? negated : a;
    if constexpr (op == Op::kPopcnt) return static_cast<T>(std::popcount(bits));
    if constexpr (op == Op::kLzcnt) return static_cast<T>(std::countl_zero(bits));
    if constexpr (op == Op::kTzcnt) return static_cast<T>(std::countr_zero(bits));
    if constexpr (op == Op::kBrev) return internal::ReverseBits(a);
  }
}

// The type of a primitive's result, for all but the conversions.
template <Op op, typename T>
using Result = std::conditional_t<IsComparison(op), Bool, T>;

// The primitives of two operands.
template <Op op, typename T>
  requires(kAccepts<op, T>)
[[gnu::always_inline]] inline Result<op, T> Apply(T a, T b) {
  if constexpr (std::is_same_v<T, Half>) {
    return Cast<Result<op, T>>(Apply<op>(HalfToFloat(a), HalfToFloat(b)));
  } else if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<Bool>(Apply<op>(static_cast<uint8_t>(a), static_cast<uint8_t>(b)));
  } else if constexpr (IsComparison(op)) {
    if constexpr (op == Op::kEq) return static_cast<Bool>(a == b);
    if constexpr (op == Op::kNe) return static_cast<Bool>(a != b);
    if constexpr (op == Op::kLt) return static_cast<Bool>(a < b);
    if constexpr (op == Op::kLe) return static_cast<Bool>(a <= b);
  } else if constexpr (std::is_floating_point_v<T>) {
    if constexpr (op == Op::kAdd) return a + b;
    if constexpr (op == Op::kSub) return a - b;
    if constexpr (op == Op::kMul) return a * b;
    if constexpr (op == Op::kDiv) return a / b;
    if constexpr (op == Op::kMin) return (a < b) | (a != a) ? a : b;
    if constexpr (op == Op::kMax) return (a > b) | (a != a) ? a : b;
  } else {
    const auto x = internal::ZeroExtend(a);
    const auto y = internal::ZeroExtend(b);
    if constexpr (op == Op::kAdd) return static_cast<T>(x + y);
    if constexpr (op == Op::kSub) return static_cast<T>(x - y);
    if constexpr (op == Op::kMul) return static_cast<T>(x * y);
    if constexpr (op == Op::kDiv) return internal::Quotient(a, b);
    if constexpr (op == Op::kMod) {
      const auto remainder = static_cast<T>(x - y * internal::ZeroExtend(internal::Quotient(a, b)));
      return b == 0 ? T{0} : remainder;
    }
    if constexpr (op == Op::kMulHi) return internal::HighProduct(a, b);
    if constexpr (op == Op::kMin) return a < b ? a : b;
    if constexpr (op == Op::kMax) return a > b ? a : b;
    if constexpr (op == Op::kAnd) return static_cast<T>(x & y);
    if constexpr (op == Op::kOr) return static_cast<T>(x | y);
    if constexpr (op == Op::kXor) return static_cast<T>(x ^ y);
    if constexpr (op == Op::kShl || op == Op::kShr) return internal::Shift<op>(a, b);
  }
}

// Op::kFma.
template <Op op, typename T>
  requires(op == Op::kFma && kAccepts<op, T>)
[[gnu::always_inline]] inline T Apply(T a, T b, T c) {
  if constexpr (std::is_same_v<T, Half>) {
    return FloatToHalf(__builtin_fmaf(HalfToFloat(a), HalfToFloat(b), HalfToFloat(c)));
  } else if constexpr (std::is_same_v<T, float>) {
    return __builtin_fmaf(a, b, c);
  } else {
    return __builtin_fma(a, b, c);
  }
}

// Op::kSelect.
template <typename T>
[[gnu::always_inline]] constexpr T Select(Bool mask, T a, T b) {
  return mask != Bool{} ? a : b;
}

}  // namespace tracejit::primitives

#endif  // IR_BASE_PRIMITIVES_H_
