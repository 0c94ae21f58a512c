// The range reduction of the trigonometric functions.

#ifndef IR_MATH_QUADRANT_H_
#define IR_MATH_QUADRANT_H_

#include "ir/math/expression.h"

namespace tracejit::math {

// The pair (r, q) with x = r + q pi/2 modulo 2 pi, for any Float32 or Float64. r has |r| < 0.792
// and a small relative error, and is NaN unless x is finite. q is an unsigned integer as wide as x,
// of which only the lowest two bits count.
Pair ReduceToQuadrant(Expression x);

}  // namespace tracejit::math

#endif  // IR_MATH_QUADRANT_H_
