// Functions that are formulas over whole operands, as in `Lerp(a, b, 0.25)`.
//
// They work on Terms. They are templates so that a language binding can give them its own objects,
// such as big integers or instances of subclasses, through a class with the functions of term.h.
//
// Intermediate results have names where C++ would leave their order open. The order of tracing is
// that in which gradients are summed, and should not depend on the compiler.

#ifndef ARRAY_ALGEBRA_FORMULAS_H_
#define ARRAY_ALGEBRA_FORMULAS_H_

#include <cmath>
#include <type_traits>

#include "array/algebra/term.h"
#include "ir/base/op.h"

namespace tracejit::array {

// A parameter that converts its argument, and does not decide T.
template <typename T>
using In = const std::type_identity_t<T>&;

// 1 where `x >= 0` and -1 elsewhere, in the type of `x`.
template <typename T = Term>
T Sign(In<T> x) {
  const T parts = Components(x);
  const T positive = parts >= 0;
  const T one = Like(parts, 1);
  return Like(x, Select(positive, one, Like(parts, -1)));
}

// `x` where `sign >= 0`, and `-x` elsewhere.
template <typename T = Term>
T MulSign(In<T> x, In<T> sign) {
  const T positive = sign >= 0;
  return Select(positive, x, -x);
}

// The integer 0 where `a < b`, and 1 elsewhere.
template <typename T = Term>
T Step(In<T> a, In<T> b) {
  return Select(a < b, 0, 1);
}

// A NaN stays one. At either bound the derivative is that of `x`.
template <typename T = Term>
T Clip(In<T> x, In<T> low, In<T> high) {
  // At a tie kMin follows its first operand, and kMax its second, which turns -0 into a bound of 0.
  T raised = Apply(Op::kMax, x, low);
  if (IsRecorded(raised)) raised = ReplaceGrad(raised, Apply(Op::kMax, low, x));
  return Apply(Op::kMin, raised, high);
}

// Exactly `a` at 0, and exactly `b` at 1.
template <typename T = Term>
T Lerp(In<T> a, In<T> b, In<T> t) {
  return Fma(b, t, Fma(a, -t, a));
}

// 0 for negative input, with the derivative 0 near and below zero.
template <typename T = Term>
T SafeSqrt(In<T> x) {
  T root = Apply(Op::kSqrt, Apply(Op::kMax, x, 0));
  if (!IsRecorded(x)) return root;
  return ReplaceGrad(root, Apply(Op::kSqrt, Apply(Op::kMax, x, Epsilon(x))));
}

// kAsin or kAcos of `x` clipped to [-1, 1], with a finite derivative at the ends.
template <typename T = Term>
T OnUnitInterval(Op op, In<T> x) {
  T angle = Apply(op, Clip<T>(x, -1, 1));
  if (!IsRecorded(x)) return angle;
  const double limit = 1 - Epsilon(x);
  return ReplaceGrad(angle, Apply(op, Clip<T>(x, -limit, limit)));
}

template <typename T = Term>
T SafeAsin(In<T> x) {
  return OnUnitInterval<T>(Op::kAsin, x);
}

template <typename T = Term>
T SafeAcos(In<T> x) {
  return OnUnitInterval<T>(Op::kAcos, x);
}

// The angle between two unit vectors, accurately also near 0 and pi.
template <typename T = Term>
T UnitAngle(In<T> a, In<T> b) {
  const T apart = Norm(a - b);
  return 2 * Apply(Op::kAtan2, apart, Norm(a + b));
}

// From one unit quaternion to another at constant speed, the short way round.
template <typename T = Term>
T Slerp(In<T> from, In<T> to, In<T> t) {
  const T product = Dot(from, to);
  const T nearer = MulSign<T>(to, product);
  const T cosine = MulSign<T>(product, product);
  // For tiny angles the weights are 0 / 0, and a straight line is as good.
  const T close = cosine > 1 - std::sqrt(Epsilon(from));
  const T angle = Apply(Op::kAcos, Select(close, 0.0, cosine));
  const T start = from * Apply(Op::kSin, (1 - t) * angle);
  const T sum = start + nearer * Apply(Op::kSin, t * angle);
  const T arc = sum / Apply(Op::kSin, angle);
  return Select(close, Normalize(Lerp<T>(from, nearer, t)), arc);
}

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_FORMULAS_H_
