// Gaussian elimination of a small square matrix in each lane, as straight-line code without
// derivatives. Pivoting is by selections. factors.h says what the functions give.

#ifndef ARRAY_LINALG_ELIMINATION_H_
#define ARRAY_LINALG_ELIMINATION_H_

#include "ad/tape/value.h"
#include "array/linalg/factor_types.h"
#include "array/linalg/matrices.h"

namespace tracejit::array::linalg::lanes {

LuFactors Lu(Matrices a);
Matrices Cholesky(const Matrices& a);
Matrices Substitute(const Matrices& a, const Triangle& triangle, const Matrices& b);
// Row i of the result is row order[i] of `b`, or with `inverse` the other way round.
Matrices PermuteRows(const Matrices& b, const Matrices& order, bool inverse);

// Exchanges two values in the lanes of `mask`.
void SwapWhere(const ad::Value& mask, ad::Value& x, ad::Value& y);

}  // namespace tracejit::array::linalg::lanes

#endif  // ARRAY_LINALG_ELIMINATION_H_
