#include "ir/math/power.h"

#include <numbers>

#include "ir/math/coefficients.h"
#include "ir/math/exponential.h"
#include "ir/math/logarithm.h"
#include "ir/math/value.h"

namespace tracejit::math {
namespace {

// log(1 + f) as an unevaluated sum, with about ten bits more than the type has: the exponential
// magnifies its error by up to the largest exponent.
Pair PreciseLogOfFraction(Value f) {
  // log(1 + f) = u + u^3 / 12 + ..., where u = f / (1 + f / 2). Each `_error` is what rounding
  // lost.
  constexpr double kTwelfth = 1.0F / 12;
  const Value inverse = 1 / Fma(f, 0.5, 1);
  const Value u = f * inverse;
  const Value u_error = Fma(u, f * -0.5, f - u) * inverse;
  const Value square = u * u;
  const Value cube = square * u;
  const Value cube_error = Fma(Fma(u, u, -square), u, Fma(square, u, -cube));
  const Value high = Fma(cube, kTwelfth, u);
  const Value high_error = Fma(cube, kTwelfth, u - high);
  const Value errors = Fma(cube_error, kTwelfth, Fma(u_error, Fma(square, 0.25, 1), high_error));
  return {high, Fma(cube, Polynomial(square, kPowLog32, kPowLog64), errors)};
}

// exp(a + b) for a small sum. The errors before the last addition are below half an ULP, so a power
// that the type can hold comes out exactly.
Value PreciseExp(Value a, Value b) {
  const Value r = a + b;
  const Value high = 1 + r;
  return high + Fma(r * r, Polynomial(r, kExp32, kExp64), ((1 - high) + a) + b);
}

// a^y for a >= 0, other than where y log(a) is zero times infinity.
Value PowOfMagnitude(Value a, Value y) {
  const auto [ln2_high, ln2_low] = Ln2For(a);
  const auto [e, f] = Decompose(a);
  const auto [fraction_high, fraction_low] = PreciseLogOfFraction(f);
  const Value high = Fma(e, ln2_high, fraction_high);
  const Value low = (Fma(e, ln2_high, -high) + fraction_high) + Fma(e, ln2_low, fraction_low);

  // Unlike high + low, this is right for an infinite e.
  const Value rough = y * Fma(e, std::numbers::ln2, fraction_high + fraction_low);
  const double limit = ForType(a, 110, 750);
  const Exponent exponent(AtLeast(AtMost(rough, limit), -limit), std::numbers::log2e);
  const Value n = exponent.value();
  const Value mantissa = PreciseExp(Fma(y, high, n * -ln2_high), Fma(y, low, n * -ln2_low));
  return exponent.Scale(Select(Abs(rough) > limit, 1, mantissa));
}

}  // namespace

Value Pow(Value x, Value y) {
  const Value a = Abs(x);
  const Value magnitude = Select((y == 0) | (a == 1), 1, PowOfMagnitude(a, y));
  const Value whole = Floor(y);
  const Value half = y * 0.5;
  const Value odd = (whole == y) & (Floor(half) != half);
  const Value undefined = (whole != y) & (x < 0) & (x > -kInfinity);
  return Select(undefined, kNan, Select(odd, FlipSign(magnitude, x), magnitude));
}

Value Cbrt(Value x) {
  const Format format = FormatOf(x);
  const auto [e, f] = Decompose(Abs(x));
  // |x| = 2^(3n) w, where w = 2^rest (1 + f) and rest is -1, 0 or 1.
  const double rounder = format.rounder + format.bias;
  const Value sum = Fma(e, 1.0 / 3, rounder);
  const Value rest = Fma(sum - rounder, -3, e);
  const Value w = (f + 1) * Polynomial(rest, {1, 0.75, 0.25});
  constexpr double kUp = 1.2599210498948732;  // cbrt(2)
  Value root = Polynomial(f, kCbrt32, kCbrt64) *
               Polynomial(rest, {1, (kUp - 1 / kUp) / 2, (kUp + 1 / kUp) / 2 - 1});
  for (int newton_steps = IsSingle(x) ? 1 : 2; newton_steps > 0; --newton_steps) {
    const Value square = root * root;
    root = root - Fma(square, root, -w) / (3 * square);
  }
  const Value magnitude = root * FloatOf(BitsOf(sum) << format.fraction_bits);
  return Select(Abs(e) < kInfinity, FlipSign(magnitude, x), x);
}

}  // namespace tracejit::math
