// Trigonometric functions of Float32 and Float64, and their inverses.

#ifndef IR_MATH_TRIGONOMETRIC_H_
#define IR_MATH_TRIGONOMETRIC_H_

#include "ir/math/expression.h"

namespace tracejit::math {

// Of one argument, Sin and Cos differ only in their last few ops.
Expression Sin(Expression x);
Expression Cos(Expression x);
Expression Tan(Expression x);
Expression Asin(Expression x);
Expression Acos(Expression x);
Expression Atan(Expression x);
Expression Atan2(Expression y, Expression x);

// |sin(pi x)| for |x| <= 1/2.
Expression AbsSinPi(Expression x);

}  // namespace tracejit::math

#endif  // IR_MATH_TRIGONOMETRIC_H_
