#include "ir/math/logarithm.h"

#include <cmath>
#include <cstdint>
#include <numbers>

#include "ir/math/coefficients.h"
#include "ir/math/value.h"
#include "ir/scalar.h"
#include "ir/type.h"

namespace tracejit::math {
namespace {

// Past this, x^2 + 1 and x^2 - 1 round to x^2.
constexpr double kHuge = 0x1p30;

// The exponent e of a positive normal number, in two forms.
struct Octave {
  Value number;
  Value field;  // e << fraction_bits.
};

Octave OctaveOf(Value x) {
  const Format format = FormatOf(x);
  const Value offset = BitsOf(x) - FromDouble(x.type(), std::numbers::sqrt2 / 2);
  const Value field = offset & -format.exponent_unit();
  if (IsSingle(x)) {
    return {Cast(Type::kFloat32, Bitcast(Type::kInt32, offset) >> format.fraction_bits), field};
  }
  // AVX2 can neither shift nor convert signed 64-bit integers. This makes the 12 bits of e unsigned
  // and plants them in the fraction of 2^52, in one step.
  constexpr double kBase = 0x1p52 + 2048;
  return {FloatOf((offset >> format.fraction_bits) ^ FromDouble(x.type(), kBase)) - kBase, field};
}

// Decomposes 1 + y without rounding it first, for 0 <= y < kHuge^2. NaN gives a NaN fraction.
Pair DecomposeOnePlus(Value y) {
  const Octave octave = OctaveOf(y + 1);
  const Value scale = FloatOf(FromDouble(y.type(), 1) - octave.field);
  return {octave.number, Fma(y, scale, scale - 1)};
}

// log(1 + f), for the fraction of a decomposed number.
Value LogOfFraction(Value f) {
  if (IsSingle(f)) return Fma(f * f, Polynomial(f, kLog32), f);
  // log(1 + f) = 2 atanh(s) = 2s + 2s^3 P, and 2s = f - sf, so the largest term is exact.
  const Value s = f / (f + 2);
  const Value z = s * s;
  return Fma(s, Fma(z + z, Polynomial(z, kLogSeries64), -f), f);
}

// log(1 + y), or log(2x) where `far` holds.
Value LogOnePlusOrTwice(Value y, Value far, Value x) {
  return Log(Rarely(far, DecomposeOnePlus(y), [&]() -> Pair {
    const auto [e, f] = DecomposeBranchless(x);
    return {e + 1, f};
  }));
}

}  // namespace

Pair DecomposeNormal(Value x) {
  const Octave octave = OctaveOf(x);
  return {octave.number, FloatOf(BitsOf(x) - octave.field) - 1};
}

Pair DecomposeBranchless(Value x) {
  const Format format = FormatOf(x);
  const Value denormal = x < std::ldexp(1, 1 - format.bias);
  const auto [e, f] = DecomposeNormal(Select(denormal, x * std::ldexp(1, format.width), x));
  const Value positive = Select(x < kInfinity, Select(denormal, e - format.width, e), x);
  return {Select(x == 0, -kInfinity, Select(x < 0, kNan, positive)), f};
}

Pair Decompose(Value x) {
  const uint64_t smallest = FormatOf(x).exponent_unit();
  const Value unusual = BitsOf(x) - smallest >= FromDouble(x.type(), kInfinity) - smallest;
  return Rarely(unusual, DecomposeNormal(x), [&] { return DecomposeBranchless(x); });
}

Value Log(const Pair& parts) {
  return Fma(parts.first, std::numbers::ln2, LogOfFraction(parts.second));
}

Value Log(Value x) { return Log(Decompose(x)); }

Value Log2(Value x) {
  const auto [e, f] = Decompose(x);
  return Fma(LogOfFraction(f), std::numbers::log2e, e);
}

Value Asinh(Value x) {
  const Value a = Abs(x);
  const Value y = Fma(a, a / (Sqrt(Fma(a, a, 1)) + 1), a);
  return FlipSign(LogOnePlusOrTwice(y, a > kHuge, a), x);
}

Value Acosh(Value x) {
  const Value t = x - 1;
  // Between -1 and 1 the root is NaN. Below, the logarithm of 2x is.
  return LogOnePlusOrTwice(t + Sqrt(Fma(t, t, t + t)), (x > kHuge) | (x < 0), x);
}

Value Atanh(Value x) {
  const Value a = Abs(x);
  const Value inside = 0.5 * Log(DecomposeOnePlus((a + a) / (1 - a)));
  return FlipSign(Select(a == 1, kInfinity, Select(a < 1, inside, kNan)), x);
}

}  // namespace tracejit::math
