// Measures the error of the expansions against the C library's long double functions.

#ifndef IR_MATH_ACCURACY_H_
#define IR_MATH_ACCURACY_H_

#include <vector>

#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::math {

// The composite ops that approximate a real function.
std::vector<Op> ApproximatedOps();

// The value of such an op, with about 64 good bits. An op of one operand ignores `b`.
long double Reference(Op op, long double a, long double b);

// The error of the op, after rounding `a` and `b` to the float type `type`, in units of that type's
// spacing at the true value. It is infinite for a wrong NaN, infinity or sign of zero.
//
// Float64 lgamma below -2 has zeros that it does not resolve, so there the unit is the spacing at
// the larger of the true value and lgamma(2 - a).
double UlpError(Op op, Type type, double a, double b = 0);

struct WorstCase {
  double ulps = 0;
  double a = 0;
  double b = 0;
};

// The largest UlpError over a fixed pseudo-random sample. It mixes arbitrary bit patterns, everyday
// magnitudes, and the neighbourhoods of zeros, poles, overflow and underflow.
WorstCase MeasureError(Op op, Type type, int samples);

}  // namespace tracejit::math

#endif  // IR_MATH_ACCURACY_H_
