#include "ir/math/logarithm.h"

#include <cmath>
#include <cstdint>
#include <numbers>

#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/math/coefficients.h"
#include "ir/math/expression.h"

namespace tracejit::math {
namespace {

// Past this, x^2 + 1 and x^2 - 1 round to x^2.
constexpr double kHuge = 0x1p30;

// The exponent e of a positive normal number, in two forms.
struct Octave {
  Expression number;
  Expression field;  // e << fraction_bits.
};

Octave OctaveOf(Expression x) {
  const Format format = FormatOf(x);
  const Expression offset = BitsOf(x) - FromDouble(x.type(), std::numbers::sqrt2 / 2);
  const Expression field = offset & -format.exponent_unit();
  if (IsSingle(x)) {
    return {Cast(Type::kFloat32, Bitcast(Type::kInt32, offset) >> format.fraction_bits), field};
  }
  // AVX2 can neither shift nor convert signed 64-bit integers. This makes the 12 bits of e unsigned
  // and plants them in the fraction of 2^52, in one step.
  constexpr double kBase = 0x1p52 + 2048;
  return {FloatOf((offset >> format.fraction_bits) ^ FromDouble(x.type(), kBase)) - kBase, field};
}

// Decomposes 1 + y without rounding it first, for -1 < y < kHuge^2. NaN gives a NaN fraction.
Pair DecomposeOnePlus(Expression y) {
  const Octave octave = OctaveOf(y + 1);
  const Expression scale = FloatOf(FromDouble(y.type(), 1) - octave.field);
  return {octave.number, Fma(y, scale, scale - 1)};
}

// log(1 + f), for the fraction of a decomposed number.
Expression LogOfFraction(Expression f) {
  if (IsSingle(f)) return Fma(f * f, Polynomial(f, kLog32), f);
  // log(1 + f) = 2 atanh(s) = 2s + 2s^3 P, and 2s = f - sf, so the largest term is exact.
  const Expression s = f / (f + 2);
  const Expression z = s * s;
  return Fma(s, Fma(z + z, Polynomial(z, kLogSeries64), -f), f);
}

// log(1 + y), or log(2x) where `far` holds.
Expression LogOnePlusOrTwice(Expression y, Expression far, Expression x) {
  return Log(Rarely(far, DecomposeOnePlus(y), [&]() -> Pair {
    const auto [e, f] = DecomposeBranchless(x);
    return {e + 1, f};
  }));
}

}  // namespace

Pair DecomposeNormal(Expression x) {
  const Octave octave = OctaveOf(x);
  return {octave.number, FloatOf(BitsOf(x) - octave.field) - 1};
}

Pair DecomposeBranchless(Expression x) {
  const Format format = FormatOf(x);
  const Expression denormal = x < std::ldexp(1, 1 - format.bias);
  const auto [e, f] = DecomposeNormal(Select(denormal, x * std::ldexp(1, format.width), x));
  const Expression positive = Select(x < kInfinity, Select(denormal, e - format.width, e), x);
  return {Select(x == 0, -kInfinity, Select(x < 0, kNan, positive)), f};
}

Pair Decompose(Expression x) {
  const uint64_t smallest = FormatOf(x).exponent_unit();
  const Expression unusual = BitsOf(x) - smallest >= FromDouble(x.type(), kInfinity) - smallest;
  return Rarely(unusual, DecomposeNormal(x), [&] { return DecomposeBranchless(x); });
}

Expression Log(const Pair& parts) {
  return Fma(parts.first, std::numbers::ln2, LogOfFraction(parts.second));
}

Expression Log(Expression x) { return Log(Decompose(x)); }

Expression Log2(Expression x) {
  const auto [e, f] = Decompose(x);
  return Fma(LogOfFraction(f), std::numbers::log2e, e);
}

Expression BoundedLog1p(Expression x) { return Log(DecomposeOnePlus(x)); }

Expression Log1p(Expression x) {
  const Expression unusual = (x <= -1) | (x > kHuge);
  const Expression usual = Select(unusual | (x == 0), x, BoundedLog1p(x));
  return Rarely(unusual, usual, [&] { return Log(DecomposeBranchless(x + 1)); });
}

Expression Asinh(Expression x) {
  const Expression a = Abs(x);
  const Expression y = Fma(a, a / (Sqrt(Fma(a, a, 1)) + 1), a);
  return FlipSign(LogOnePlusOrTwice(y, a > kHuge, a), x);
}

Expression Acosh(Expression x) {
  const Expression t = x - 1;
  // Between -1 and 1 the root is NaN. Below, the logarithm of 2x is.
  return LogOnePlusOrTwice(t + Sqrt(Fma(t, t, t + t)), (x > kHuge) | (x < 0), x);
}

Expression Atanh(Expression x) {
  const Expression a = Abs(x);
  const Expression inside = 0.5 * Log(DecomposeOnePlus((a + a) / (1 - a)));
  return FlipSign(Select(a == 1, kInfinity, Select(a < 1, inside, kNan)), x);
}

}  // namespace tracejit::math
