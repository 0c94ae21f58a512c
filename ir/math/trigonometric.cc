#include "ir/math/trigonometric.h"

#include <numbers>

#include "ir/math/coefficients.h"
#include "ir/math/quadrant.h"
#include "ir/math/value.h"

namespace tracejit::math {
namespace {

using std::numbers::pi;

// x + x z P(z), where z is x^2.
Value OddPolynomial(Value x, Value z, Coefficients single, Coefficients wide) {
  return Fma(x * z, Polynomial(z, single, wide), x);
}

Value ReducedSin(Value r) {
  const Value z = r * r;
  // Adding zero makes the cube of -0 positive. P is negative, so the sum is then -0 as it should
  // be.
  return Fma(Fma(r, z, 0), Polynomial(z, kSin32, kSin64), r);
}

Value ReducedCos(Value r) {
  const Value z = r * r;
  return Fma(Polynomial(z, kCos32, kCos64), z, 1);
}

// asin(|x|) where `central` holds, which must be |x| < 1/2, and acos(|x|) / 2 elsewhere.
Value ReducedAsin(Value x, Value central) {
  const Value a = Abs(x);
  const Value z = Select(central, x * x, Fma(a, -0.5, 0.5));
  return OddPolynomial(Select(central, a, Sqrt(z)), z, kAsin32, kAsin64);
}

// atan(t) for 0 <= t <= 1, or its complement where `steep` holds.
Value FirstQuadrantAngle(Value t, Value steep) {
  const Value angle = OddPolynomial(t, t * t, kAtan32, kAtan64);
  return Select(steep, pi / 2 - angle, angle);
}

}  // namespace

Value Sin(Value x) {
  const auto [r, q] = ReduceToQuadrant(x);
  const Value value = Select((q & 1) == 0, ReducedSin(r), ReducedCos(r));
  return FlipSign(value, q << (FormatOf(x).width - 2));
}

Value Cos(Value x) {
  const auto [r, q] = ReduceToQuadrant(x);
  const Value value = Select((q & 1) == 0, ReducedCos(r), ReducedSin(r));
  return FlipSign(value, (q + 1) << (FormatOf(x).width - 2));
}

Value Tan(Value x) {
  const auto [r, q] = ReduceToQuadrant(x);
  const Value tangent = OddPolynomial(r, r * r, kTan32, kTan64);
  return Select((q & 1) == 0, tangent, -1 / tangent);
}

Value AbsSinPi(Value x) {
  const Value a = Abs(x);
  return Select(a < 0.25, ReducedSin(a * pi), ReducedCos((0.5 - a) * pi));
}

Value Asin(Value x) {
  const Value central = Abs(x) < 0.5;
  const Value angle = ReducedAsin(x, central);
  return FlipSign(Select(central, angle, Fma(angle, -2, pi / 2)), x);
}

Value Acos(Value x) {
  const Value central = Abs(x) < 0.5;
  const Value angle = FlipSign(ReducedAsin(x, central), x);
  return Select(central, pi / 2 - angle, Select(x < 0, Fma(angle, 2, pi), angle + angle));
}

Value Atan(Value x) {
  const Value a = Abs(x);
  const Value steep = a > 1;
  return FlipSign(FirstQuadrantAngle(Select(steep, 1 / a, a), steep), x);
}

Value Atan2(Value y, Value x) {
  const Value rise = Abs(y);
  const Value run = Abs(x);
  const Value steep = rise > run;
  const Value ratio = Select(steep, run, rise) / Select(steep, rise, run);
  // Two zeros count as flat, and two infinities as diagonal.
  const Value slope = Select(rise == run, Select(run == 0, run, 1), ratio);
  const Value angle = FirstQuadrantAngle(slope, steep);
  return FlipSign(Select(SignedBitsOf(x) < 0, pi - angle, angle), y);
}

}  // namespace tracejit::math
