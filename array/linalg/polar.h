// The orthogonal factor of the polar decomposition, with derivatives.

#ifndef ARRAY_LINALG_POLAR_H_
#define ARRAY_LINALG_POLAR_H_

#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

// The nearest matrix Q with orthonormal columns or rows, which makes Q' A and A Q' symmetric. With
// `proper`, a square Q is the nearest rotation. Repeated singular values spoil no derivative.
Matrices PolarFactor(const Matrices& a, bool proper);

// The symmetric part of a square matrix.
Matrices Symmetrized(const Matrices& a);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_POLAR_H_
