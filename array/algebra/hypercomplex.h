// Complex numbers, stored as (real, imaginary), and quaternions, stored as (i, j, k, real).

#ifndef ARRAY_ALGEBRA_HYPERCOMPLEX_H_
#define ARRAY_ALGEBRA_HYPERCOMPLEX_H_

#include "array/core/array.h"
#include "ir/base/op.h"

namespace tracejit::array {

// Both have the same type.
ArrayRef HypercomplexProduct(const Array& a, const Array& b);
ArrayRef HypercomplexQuotient(const Array& a, const Array& b);
// Zero to the power 0 is 1, and to a power with a positive real part 0.
ArrayRef HypercomplexPower(const Array& base, const Array& exponent);

// The principal value of a unary op's extension from the real numbers; kAbs gives the magnitude.
// Ops without such an extension, such as kFloor, apply to each component.
ArrayRef HypercomplexFunction(Op op, const Array& a);

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_HYPERCOMPLEX_H_
