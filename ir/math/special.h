// The error function, its inverse and the log-gamma function, of Float32 and Float64.

#ifndef IR_MATH_SPECIAL_H_
#define IR_MATH_SPECIAL_H_

#include "ir/math/value.h"

namespace tracejit::math {

Value Erf(Value x);
Value Erfinv(Value x);
// log|gamma(x)|.
Value Lgamma(Value x);

}  // namespace tracejit::math

#endif  // IR_MATH_SPECIAL_H_
