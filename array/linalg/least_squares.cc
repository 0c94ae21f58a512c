#include "array/linalg/least_squares.h"

#include "ad/tape/ops.h"
#include "array/linalg/decompositions.h"
#include "array/linalg/derivative.h"
#include "array/linalg/factors.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::array::linalg {
namespace {

using ad::Value;

// The terms of Golub and Pereyra's formula for the parts of X that A misses on either side:
// P P' X (I - A P) + (I - P A) X P' P. Its transpose is the same with X. A is not wide, and no
// product is as large as A A'.
Matrices Leaving(const Matrices& a, const Matrices& p, const Matrices& x) {
  const Matrices right = x * Transposed(p);
  return p * Transposed(p) * (x - x * a * p) + (right - p * a * right) * p;
}

constexpr Derivative kPseudoInverse = {
    "pinv",
    [](const Point& at, const List& tangents) -> List {
      const Matrices& p = at.outputs[0];
      return {Leaving(at.inputs[0], p, Transposed(tangents[0])) - p * tangents[0] * p};
    },
    [](const Point& at, const List& seeds) -> List {
      const Matrices& p = at.outputs[0];
      const Matrices dual = Transposed(p);
      return {Transposed(Leaving(at.inputs[0], p, seeds[0])) - dual * (seeds[0] * dual)};
    }};

// The constant SVD of a matrix, without the singular values that count as zero.
struct Truncated {
  Truncated(const SvdFactors& factors, double cutoff)
      : u(Detach(factors.u)),
        is_dropped(
            Zip(Detach(factors.values), Combine(ReduceOp::kMax, Detach(factors.values)),
                [&](const Value& x, const Value& largest) { return x <= cutoff * largest; })),
        scaled_v(Hadamard(
            Detach(factors.v),
            Transposed(Select(is_dropped, u.Zeros(1, 1), Map(Op::kRcp, Detach(factors.values)))))) {
  }

  Matrices PseudoInverseOf(const Matrices& a) const {
    const Matrices p = scaled_v * Transposed(u);
    if (a.rows() >= a.columns()) return WithDerivative(kPseudoInverse, {{a}, {p}})[0];
    return Transposed(WithDerivative(kPseudoInverse, {{Transposed(a)}, {Transposed(p)}})[0]);
  }

  Matrices u;
  Matrices is_dropped;
  Matrices scaled_v;
};

}  // namespace

Matrices PseudoInverse(const Matrices& a, double cutoff) {
  return Truncated(FactorSvd(a, Vectors::kThin), cutoff).PseudoInverseOf(a);
}

LeastSquaresFit LeastSquares(const Matrices& a, const Matrices& b, double cutoff) {
  const SvdFactors factors = Svd(a, Vectors::kThin);
  const Truncated svd(factors, cutoff);
  // A product with the pseudo-inverse itself would leave a larger residual.
  Matrices x = svd.scaled_v * (Transposed(svd.u) * Detach(b));
  if (IsRecorded(a) || IsRecorded(b)) x = ReplaceGrad(x, svd.PseudoInverseOf(a) * b);
  const Matrices miss = b - a * x;
  const Matrices kept =
      Map(svd.is_dropped, [](const Value& dropped) { return ad::Cast(~dropped, Type::kInt32); });
  return {x, a.Full(1, a.rows(), 1) * Hadamard(miss, miss), Combine(ReduceOp::kAdd, kept),
          factors.values};
}

}  // namespace tracejit::array::linalg
