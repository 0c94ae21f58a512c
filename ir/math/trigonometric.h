// Trigonometric functions of Float32 and Float64, and their inverses.

#ifndef IR_MATH_TRIGONOMETRIC_H_
#define IR_MATH_TRIGONOMETRIC_H_

#include "ir/math/value.h"

namespace tracejit::math {

// Of one argument, Sin and Cos differ only in their last few ops.
Value Sin(Value x);
Value Cos(Value x);
Value Tan(Value x);
Value Asin(Value x);
Value Acos(Value x);
Value Atan(Value x);
Value Atan2(Value y, Value x);

// |sin(pi x)| for |x| <= 1/2.
Value AbsSinPi(Value x);

}  // namespace tracejit::math

#endif  // IR_MATH_TRIGONOMETRIC_H_
