// Orthogonal decompositions, with derivatives.
//
// Eigenvalues or singular values that agree up to rounding count as repeated. Their vectors have no
// derivative within the space that they share, and get zero for that part.

#ifndef ARRAY_LINALG_DECOMPOSITIONS_H_
#define ARRAY_LINALG_DECOMPOSITIONS_H_

#include "array/linalg/factor_types.h"
#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

// It has a derivative if the first min(rows, columns) columns are independent.
QrFactors Qr(const Matrices& a, Vectors vectors);
// From the lower triangle.
EighFactors Eigh(const Matrices& a, Vectors vectors);
SvdFactors Svd(const Matrices& a, Vectors vectors);

// One over each of `divisors`, or zero if that is rounding error beside the column `spectrum`.
Matrices ReciprocalOrZero(const Matrices& divisors, const Matrices& spectrum);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_DECOMPOSITIONS_H_
