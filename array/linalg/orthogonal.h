// Orthogonal factorisations of a small square matrix in each lane, without derivatives.
// Entries must be finite. factors.h says what the functions give.

#ifndef ARRAY_LINALG_ORTHOGONAL_H_
#define ARRAY_LINALG_ORTHOGONAL_H_

#include "array/linalg/factor_types.h"
#include "array/linalg/matrices.h"

namespace tracejit::array::linalg::lanes {

QrFactors Qr(const Matrices& a);
EighFactors Eigh(const Matrices& symmetric);
SvdFactors Svd(const Matrices& a);

}  // namespace tracejit::array::linalg::lanes

#endif  // ARRAY_LINALG_ORTHOGONAL_H_
