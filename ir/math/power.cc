#include "ir/math/power.h"

#include <numbers>

#include "ir/math/coefficients.h"
#include "ir/math/exponential.h"
#include "ir/math/expression.h"
#include "ir/math/logarithm.h"

namespace tracejit::math {
namespace {

// log(1 + f) as an unevaluated sum, with about ten bits more than the type has: the exponential
// magnifies its error by up to the largest exponent.
Pair PreciseLogOfFraction(Expression f) {
  // log(1 + f) = u + u^3 / 12 + ..., where u = f / (1 + f / 2). Each `_error` is what rounding
  // lost.
  constexpr double kTwelfth = 1.0F / 12;
  const Expression inverse = 1 / Fma(f, 0.5, 1);
  const Expression u = f * inverse;
  const Expression u_error = Fma(u, f * -0.5, f - u) * inverse;
  const Expression square = u * u;
  const Expression cube = square * u;
  const Expression cube_error = Fma(Fma(u, u, -square), u, Fma(square, u, -cube));
  const Expression high = Fma(cube, kTwelfth, u);
  const Expression high_error = Fma(cube, kTwelfth, u - high);
  const Expression errors =
      Fma(cube_error, kTwelfth, Fma(u_error, Fma(square, 0.25, 1), high_error));
  return {high, Fma(cube, Polynomial(square, kPowLog32, kPowLog64), errors)};
}

// exp(a + b) for a small sum. The errors before the last addition are below half an ULP, so a power
// that the type can hold comes out exactly.
Expression PreciseExp(Expression a, Expression b) {
  const Expression r = a + b;
  const Expression high = 1 + r;
  return high + Fma(r * r, Polynomial(r, kExp32, kExp64), ((1 - high) + a) + b);
}

// a^y for a >= 0, other than where y log(a) is zero times infinity.
Expression PowOfMagnitude(Expression a, Expression y) {
  const auto [ln2_high, ln2_low] = Ln2For(a);
  const auto [e, f] = Decompose(a);
  const auto [fraction_high, fraction_low] = PreciseLogOfFraction(f);
  const Expression high = Fma(e, ln2_high, fraction_high);
  const Expression low = (Fma(e, ln2_high, -high) + fraction_high) + Fma(e, ln2_low, fraction_low);

  // Unlike high + low, this is right for an infinite e.
  const Expression rough = y * Fma(e, std::numbers::ln2, fraction_high + fraction_low);
  const double limit = ForType(a, 110, 750);
  const Exponent exponent(AtLeast(AtMost(rough, limit), -limit), std::numbers::log2e);
  const Expression n = exponent.value();
  const Expression mantissa = PreciseExp(Fma(y, high, n * -ln2_high), Fma(y, low, n * -ln2_low));
  return exponent.Scale(Select(Abs(rough) > limit, 1, mantissa));
}

}  // namespace

Expression Pow(Expression x, Expression y) {
  const Expression a = Abs(x);
  const Expression magnitude = Select((y == 0) | (a == 1), 1, PowOfMagnitude(a, y));
  const Expression whole = Floor(y);
  const Expression half = y * 0.5;
  const Expression odd = (whole == y) & (Floor(half) != half);
  const Expression undefined = (whole != y) & (x < 0) & (x > -kInfinity);
  return Select(undefined, kNan, Select(odd, FlipSign(magnitude, x), magnitude));
}

Expression Cbrt(Expression x) {
  const Format format = FormatOf(x);
  const auto [e, f] = Decompose(Abs(x));
  // |x| = 2^(3n) w, where w = 2^rest (1 + f) and rest is -1, 0 or 1.
  const double rounder = format.rounder + format.bias;
  const Expression sum = Fma(e, 1.0 / 3, rounder);
  const Expression rest = Fma(sum - rounder, -3, e);
  const Expression w = (f + 1) * Polynomial(rest, {1, 0.75, 0.25});
  constexpr double kUp = 1.2599210498948732;  // cbrt(2)
  Expression root = Polynomial(f, kCbrt32, kCbrt64) *
                    Polynomial(rest, {1, (kUp - 1 / kUp) / 2, (kUp + 1 / kUp) / 2 - 1});
  for (int newton_steps = IsSingle(x) ? 1 : 2; newton_steps > 0; --newton_steps) {
    const Expression square = root * root;
    root = root - Fma(square, root, -w) / (3 * square);
  }
  const Expression magnitude = root * FloatOf(BitsOf(sum) << format.fraction_bits);
  return Select(Abs(e) < kInfinity, FlipSign(magnitude, x), x);
}

}  // namespace tracejit::math
