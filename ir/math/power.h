// Powers and roots of Float32 and Float64.

#ifndef IR_MATH_POWER_H_
#define IR_MATH_POWER_H_

#include "ir/math/expression.h"

namespace tracejit::math {

// With the special cases of C's pow.
Expression Pow(Expression x, Expression y);
Expression Cbrt(Expression x);

}  // namespace tracejit::math

#endif  // IR_MATH_POWER_H_
