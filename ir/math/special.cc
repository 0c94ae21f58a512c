#include "ir/math/special.h"

#include <numbers>

#include "ir/base/type.h"
#include "ir/math/coefficients.h"
#include "ir/math/exponential.h"
#include "ir/math/expression.h"
#include "ir/math/logarithm.h"
#include "ir/math/trigonometric.h"

namespace tracejit::math {
namespace {

// lgamma(a) for a >= 0.
Expression LgammaOfMagnitude(Expression a) {
  constexpr int kLastStep = 7;
  const Expression large = a >= kLastStep + 0.25;

  // Steps of gamma(a + 1) = a gamma(a) lead to 2 + t, where -3/4 <= t < 1/4 (up to rounding). Both
  // zeros of lgamma have t = 0, so the relative error stays small around them.
  const Expression k = Floor(a + 0.75);
  const Expression t = a - k;
  const Expression below = k < 2;
  Expression product = Select(k == 0, Fma(a, a, a), Select(k == 1, a, 1));
  for (int step = 3; step <= kLastStep; ++step) {
    product = Select(k >= step, product * (a - (step - 2)), product);
  }
  const Expression log = Log(DecomposeBranchless(Select(large, a, product)));
  const Expression stepped = Fma(t, Polynomial(t, kLgamma32, kLgamma64), Select(below, -log, log));

  constexpr double kOffset = 0.4189385332046727;  // (log(2 pi) - 1) / 2
  const Expression inverse = 1 / a;
  const Expression series = Polynomial(inverse * inverse, kStirling32, kStirling64);
  return Select(large, Fma(a - 0.5, log - 1, Fma(series, inverse, kOffset)), stepped);
}

// lgamma(-a) for a Float64 a > 0, from gamma(a) gamma(-a) = -pi / (a sin(pi a)).
Expression ReflectLgamma(Expression a, Expression lgamma_of_a) {
  const Expression fraction = a - Round(a);
  const Expression log = Log(DecomposeBranchless(AbsSinPi(fraction) * a * std::numbers::inv_pi));
  // For a tiny a the product underflows, and the function is even.
  const Expression value = Select(a < 0x1p-60, lgamma_of_a, -log - lgamma_of_a);
  return Select(Floor(a) == a, kInfinity, value);
}

// digamma(a) for a >= 0.
Expression DigammaOfMagnitude(Expression a) {
  constexpr int kLastStep = 7;
  const Expression large = a >= kLastStep + 1;

  // Steps of digamma(a + 1) = digamma(a) + 1 / a lead to 1 + t, where 0 <= t < 1. The zero there is
  // a factor of its own, in two words, so the relative error stays small around it.
  constexpr double kZero = 0.46163214496836236;
  constexpr double kRestOfZero = -1.5522348162858677e-17;
  const double high = ForType(a, static_cast<float>(kZero), kZero);
  const Expression t = a - Floor(a);
  const Expression offset = (t - high) - (kZero - high + kRestOfZero);
  // The steps add up as one fraction.
  Expression denominator = Select(large | (a < 1), a, 1);
  Expression numerator = -Cast(a.type(), large | (a < 1));
  for (int step = 1; step < kLastStep; ++step) {
    const Expression is_taken = ~large & (a >= step + 1);
    numerator = Select(is_taken, Fma(numerator, a - step, denominator), numerator);
    denominator = Select(is_taken, denominator * (a - step), denominator);
  }
  const Expression steps = numerator / denominator;
  const Expression stepped = Fma(offset, Polynomial(t - 0.5, kDigamma32, kDigamma64), steps);

  // For a large argument, `steps` is -1 / a.
  const Expression z = steps * steps;
  const Expression series = Fma(z, Polynomial(z, kDigammaSeries32, kDigammaSeries64), 0.5 * steps);
  return Select(large, Log(DecomposeBranchless(a)) + series, stepped);
}

// digamma(-a) = digamma(a) + 1 / a + pi / tan(pi a), for a Float64 a > 0.
Expression ReflectDigamma(Expression a, Expression digamma_of_a) {
  const Expression fraction = a - Round(a);
  const Expression cotangent =
      FlipSign(AbsSinPi(0.5 - Abs(fraction)) / AbsSinPi(fraction), fraction);
  const Expression value = Fma(cotangent, std::numbers::pi, digamma_of_a + 1 / a);
  return Select(Floor(a) == a, kNan, Select(a < 0x1p-60, 1 / a, value));
}

}  // namespace

Expression Erf(Expression x) {
  // -log(erfc(a)) is close to a parabola, so one polynomial covers the whole range.
  const Expression a = AtMost(Abs(x), ForType(x, 4, 6));
  const Expression negated = BoundedExpm1(-Fma(a, Polynomial(a, kErf32, kErf64), a));
  return FlipSign(Abs(negated), x);
}

Expression Erfc(Expression x) {
  const Expression a = AtMost(Abs(x), ForType(x, 10.5, 27.5));
  // The exponential would magnify what the square lost in rounding.
  const Expression square = a * a;
  const Expression lost = Fma(a, a, -square);
  const Expression t = a / (a + 3);
  const Expression excess = t * Polynomial(t - 0.5, kErfc32, kErfc64);
  const Expression scaled = (1 + Fma(-lost, excess + 1, excess)) / Fma(a, 2, 1);
  const Expression tail = scaled * Exp(-square);
  return Select(x < 0, 2 - tail, tail);
}

Expression Erfinv(Expression x) {
  // 1 - x^2 is never denormal, so the usual path has no use for the special cases of Log.
  const Expression gap = Fma(x, -x, 1);
  const Expression w = -Log(DecomposeNormal(gap));
  const Expression central = x * Polynomial(w - 2, kErfinvCentre32, kErfinvCentre64);
  constexpr double kTailGap = 0.00248;  // Just above exp(-6).
  return Rarely(gap < kTailGap, central, [&] {
    const Expression root = Sqrt(w);
    Expression ratio = Polynomial(root - 3, kErfinvTail32, kErfinvTail64);
    if (!IsSingle(x)) ratio = Select(root < 4, ratio, Polynomial(root - 5, kErfinvFarTail64));
    return x * Select(gap == 0, kInfinity, Select(gap < 0, kNan, ratio));
  });
}

Expression Lgamma(Expression x) {
  const Expression a = Abs(x);
  const Expression positive = LgammaOfMagnitude(a);
  return Rarely(x < 0, positive, [&] {
    // The reflection cancels near the zeros below -2. Float32 can afford the lost digits in
    // Float64.
    const Expression wide = Cast(Type::kFloat64, a);
    return Cast(x.type(), ReflectLgamma(wide, IsSingle(x) ? LgammaOfMagnitude(wide) : positive));
  });
}

Expression Digamma(Expression x) {
  const Expression a = Abs(x);
  const Expression positive = DigammaOfMagnitude(a);
  // Each zero has the limit from its own side.
  return Rarely(x < 0, Select(x == 0, FlipSign(positive, x), positive), [&] {
    const Expression wide = Cast(Type::kFloat64, a);
    return Cast(x.type(), ReflectDigamma(wide, IsSingle(x) ? DigammaOfMagnitude(wide) : positive));
  });
}

}  // namespace tracejit::math
