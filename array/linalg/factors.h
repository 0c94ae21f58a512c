// The factorisations themselves, without derivatives: by a routine for packed matrices, and by
// elimination.h and orthogonal.h in lanes. Elements are Float32 or Float64.
//
// A matrix that has no such factors gets NaN in all of them. That is one with an entry that is not
// finite, a triangle with a zero on its diagonal, and for Cholesky one that is not definite.

#ifndef ARRAY_LINALG_FACTORS_H_
#define ARRAY_LINALG_FACTORS_H_

#include "array/linalg/factor_types.h"
#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

// It takes singular matrices too.
LuFactors FactorLu(const Matrices& a);
// These two read the lower triangle.
Matrices FactorCholesky(const Matrices& a);
EighFactors FactorEigh(const Matrices& a, Vectors vectors);
QrFactors FactorQr(const Matrices& a, Vectors vectors);
SvdFactors FactorSvd(const Matrices& a, Vectors vectors);

// The solution of a system with the right sides `b`.
Matrices Substitute(const Matrices& a, const Triangle& triangle, const Matrices& b);
Matrices Substitute(const Matrices& lu, const Matrices& order, bool transposed, const Matrices& b);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_FACTORS_H_
