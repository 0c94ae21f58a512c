// Least squares by the SVD, for matrices of any shape and rank.
//
// Singular values of at most `cutoff` times the largest count as zero. Derivatives are those among
// the matrices of the rank that this leaves.

#ifndef ARRAY_LINALG_LEAST_SQUARES_H_
#define ARRAY_LINALG_LEAST_SQUARES_H_

#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

Matrices PseudoInverse(const Matrices& a, double cutoff);

struct LeastSquaresFit {
  Matrices x;          // The shortest of the best solutions.
  Matrices residuals;  // A row with the squared length of each column of B - A X.
  Matrices rank;       // As Int32.
  Matrices singular_values;
};
LeastSquaresFit LeastSquares(const Matrices& a, const Matrices& b, double cutoff);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_LEAST_SQUARES_H_
