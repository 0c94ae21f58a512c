// Linear systems, with derivatives. Matrices are square, and a singular one gives NaN.

#ifndef ARRAY_LINALG_SOLVE_H_
#define ARRAY_LINALG_SOLVE_H_

#include "array/linalg/factor_types.h"
#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

// X with A X = B.
Matrices Solve(const Matrices& a, const Matrices& b);
// The same with A or its transpose, where `lu` and `order` are from the LuFactors of A.
Matrices Solve(const Matrices& a, const Matrices& lu, const Matrices& order, bool transposed,
               const Matrices& b);
Matrices SolveTriangular(const Matrices& a, const Triangle& triangle, const Matrices& b);

// The lower triangular L with L L' = A, from the lower triangle of A.
Matrices Cholesky(const Matrices& a);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_SOLVE_H_
