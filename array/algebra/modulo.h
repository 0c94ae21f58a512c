// The remainder of floored division, which has the sign of the divisor.

#ifndef ARRAY_ALGEBRA_MODULO_H_
#define ARRAY_ALGEBRA_MODULO_H_

#include "ad/tape/value.h"

namespace tracejit::array {

// As NumPy's: 0 for an integer divisor of 0. For floats it is exact up to the last addition of the
// divisor, however large the quotient is.
ad::Value FlooredModulo(const ad::Value& a, const ad::Value& b);

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_MODULO_H_
