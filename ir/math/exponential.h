// Exponentials and hyperbolic functions of Float32 and Float64. None has a slow path: arguments
// that underflow are too common for one.

#ifndef IR_MATH_EXPONENTIAL_H_
#define IR_MATH_EXPONENTIAL_H_

#include "ir/math/expression.h"

namespace tracejit::math {

Expression Exp(Expression x);
Expression Exp2(Expression x);
Expression Expm1(Expression x);
Expression Sinh(Expression x);
Expression Cosh(Expression x);
Expression Tanh(Expression x);

// exp(x) - 1, where exp(x) is a normal number. For x > 1 the relative error grows with x.
Expression BoundedExpm1(Expression x);

// log(2) as the sum of two numbers. The product of `high` with any exponent is exact.
struct SplitLn2 {
  double high;
  double low;
};
SplitLn2 Ln2For(Expression x);

// An integer n with |n| < 2 * (bias - 1), so that 2^n is the product of two normal numbers.
class Exponent {
 public:
  // The integer nearest to x * scale.
  Exponent(Expression x, double scale);

  Expression value() const;
  // y * 2^(n + offset), rounded once, for y near 1.
  Expression Scale(Expression y, int offset = 0) const;

 private:
  double rounder_;
  Expression sum_;
};

}  // namespace tracejit::math

#endif  // IR_MATH_EXPONENTIAL_H_
