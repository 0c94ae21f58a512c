#include "ir/math/trigonometric.h"

#include <numbers>

#include "ir/math/coefficients.h"
#include "ir/math/expression.h"
#include "ir/math/quadrant.h"

namespace tracejit::math {
namespace {

using std::numbers::pi;

// x + x z P(z), where z is x^2.
Expression OddPolynomial(Expression x, Expression z, Coefficients single, Coefficients wide) {
  return Fma(x * z, Polynomial(z, single, wide), x);
}

Expression ReducedSin(Expression r) {
  const Expression z = r * r;
  // Adding zero makes the cube of -0 positive. P is negative, so the sum is then -0 as it should
  // be.
  return Fma(Fma(r, z, 0), Polynomial(z, kSin32, kSin64), r);
}

Expression ReducedCos(Expression r) {
  const Expression z = r * r;
  return Fma(Polynomial(z, kCos32, kCos64), z, 1);
}

// asin(|x|) where `central` holds, which must be |x| < 1/2, and acos(|x|) / 2 elsewhere.
Expression ReducedAsin(Expression x, Expression central) {
  const Expression a = Abs(x);
  const Expression z = Select(central, x * x, Fma(a, -0.5, 0.5));
  return OddPolynomial(Select(central, a, Sqrt(z)), z, kAsin32, kAsin64);
}

// atan(t) for 0 <= t <= 1, or its complement where `steep` holds.
Expression FirstQuadrantAngle(Expression t, Expression steep) {
  const Expression angle = OddPolynomial(t, t * t, kAtan32, kAtan64);
  return Select(steep, pi / 2 - angle, angle);
}

}  // namespace

Expression Sin(Expression x) {
  const auto [r, q] = ReduceToQuadrant(x);
  const Expression value = Select((q & 1) == 0, ReducedSin(r), ReducedCos(r));
  return FlipSign(value, q << (FormatOf(x).width - 2));
}

Expression Cos(Expression x) {
  const auto [r, q] = ReduceToQuadrant(x);
  const Expression value = Select((q & 1) == 0, ReducedCos(r), ReducedSin(r));
  return FlipSign(value, (q + 1) << (FormatOf(x).width - 2));
}

Expression Tan(Expression x) {
  const auto [r, q] = ReduceToQuadrant(x);
  const Expression tangent = OddPolynomial(r, r * r, kTan32, kTan64);
  return Select((q & 1) == 0, tangent, -1 / tangent);
}

Expression AbsSinPi(Expression x) {
  const Expression a = Abs(x);
  return Select(a < 0.25, ReducedSin(a * pi), ReducedCos((0.5 - a) * pi));
}

Expression Asin(Expression x) {
  const Expression central = Abs(x) < 0.5;
  const Expression angle = ReducedAsin(x, central);
  return FlipSign(Select(central, angle, Fma(angle, -2, pi / 2)), x);
}

Expression Acos(Expression x) {
  const Expression central = Abs(x) < 0.5;
  const Expression angle = FlipSign(ReducedAsin(x, central), x);
  return Select(central, pi / 2 - angle, Select(x < 0, Fma(angle, 2, pi), angle + angle));
}

Expression Atan(Expression x) {
  const Expression a = Abs(x);
  const Expression steep = a > 1;
  return FlipSign(FirstQuadrantAngle(Select(steep, 1 / a, a), steep), x);
}

Expression Atan2(Expression y, Expression x) {
  const Expression rise = Abs(y);
  const Expression run = Abs(x);
  const Expression steep = rise > run;
  const Expression ratio = Select(steep, run, rise) / Select(steep, rise, run);
  // Two zeros count as flat, and two infinities as diagonal.
  const Expression slope = Select(rise == run, Select(run == 0, run, 1), ratio);
  const Expression angle = FirstQuadrantAngle(slope, steep);
  return FlipSign(Select(SignedBitsOf(x) < 0, pi - angle, angle), y);
}

}  // namespace tracejit::math
