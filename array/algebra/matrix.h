// Linear algebra of small matrices, which are stored by rows. Their entries may be vectors.

#ifndef ARRAY_ALGEBRA_MATRIX_H_
#define ARRAY_ALGEBRA_MATRIX_H_

#include "ad/tape/value.h"
#include "array/core/array.h"

namespace tracejit::array {

// `a @ b` for two matrices, a matrix and a vector in either order, or two vectors.
ArrayRef MatrixProduct(const Array& a, const Array& b);

// These take any array whose first two levels have one size, and throw for others.
ArrayRef Transposed(const Array& matrix);
ArrayRef Determinant(const Array& matrix);
ArrayRef Inverse(const Array& matrix);

// a b - c d, with the rounding error of the result, however much cancels. Floats only.
ad::Value DifferenceOfProducts(const ad::Value& a, const ad::Value& b, const ad::Value& c,
                               const ad::Value& d);

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_MATRIX_H_
