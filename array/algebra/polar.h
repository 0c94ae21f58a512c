// The polar decomposition of a square matrix of floats, singular or not.

#ifndef ARRAY_ALGEBRA_POLAR_H_
#define ARRAY_ALGEBRA_POLAR_H_

#include <cstdint>
#include <utility>

#include "array/core/array.h"

namespace tracejit::array {

// An orthogonal Q and a symmetric P without negative eigenvalues, whose product is `matrix`. Q is a
// rotation unless the determinant is negative. No iteration takes more than `steps`, and 10
// suffice.
std::pair<ArrayRef, ArrayRef> PolarDecomposition(const ArrayRef& matrix, int64_t steps);

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_POLAR_H_
