// The logistic function and the soft maxima that it is the slope of, for Float32 and Float64.

#ifndef IR_MATH_LOGISTIC_H_
#define IR_MATH_LOGISTIC_H_

#include "ir/math/expression.h"

namespace tracejit::math {

// 1 / (1 + exp(-x)).
Expression Sigmoid(Expression x);
// log(1 + exp(x)).
Expression Softplus(Expression x);
// log(exp(a) + exp(b)).
Expression LogAddExp(Expression a, Expression b);

}  // namespace tracejit::math

#endif  // IR_MATH_LOGISTIC_H_
