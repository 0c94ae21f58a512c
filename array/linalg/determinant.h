// Determinants of square matrices, with derivatives.

#ifndef ARRAY_LINALG_DETERMINANT_H_
#define ARRAY_LINALG_DETERMINANT_H_

#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

// At a singular matrix it has derivatives of every order in lanes, and of two orders if packed.
Matrices Determinant(const Matrices& a);

// The sign is 0 and the logarithm minus infinity for a singular matrix.
struct SignAndLogarithm {
  Matrices sign;
  Matrices logarithm;
};
SignAndLogarithm LogDeterminant(const Matrices& a);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_DETERMINANT_H_
