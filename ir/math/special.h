// The error functions and the gamma functions, of Float32 and Float64.

#ifndef IR_MATH_SPECIAL_H_
#define IR_MATH_SPECIAL_H_

#include "ir/math/expression.h"

namespace tracejit::math {

Expression Erf(Expression x);
Expression Erfc(Expression x);
Expression Erfinv(Expression x);
// log|gamma(x)|.
Expression Lgamma(Expression x);
// The derivative of Lgamma.
Expression Digamma(Expression x);

}  // namespace tracejit::math

#endif  // IR_MATH_SPECIAL_H_
