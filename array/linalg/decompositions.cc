#include "array/linalg/decompositions.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ad/tape/ops.h"
#include "array/linalg/derivative.h"
#include "array/linalg/factors.h"
#include "array/linalg/solve.h"
#include "array/tensor/assemble.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::array::linalg {
namespace {

using ad::Value;

// X inv(R), or X inv(R)', for an upper triangle.
Matrices OverTriangle(const Matrices& x, const Matrices& r, bool transposed) {
  return Transposed(SolveTriangular(r, {.transposed = !transposed}, Transposed(x)));
}

// For a matrix that is not wide: Q' dA inv(R) is the skew Q' dQ plus the triangular dR inv(R).
constexpr Derivative kQr = {
    "qr",
    [](const Point& at, const List& tangents) -> List {
      const Matrices& q = at.outputs[0];
      const Matrices r = Upper(at.outputs[1]);
      const Matrices b = OverTriangle(tangents[0], r, false);
      const Matrices c = Transposed(q) * b;
      const Matrices triangular = Upper(c) + Transposed(Lower(c, /*strict=*/true));
      return {b - q * triangular, triangular * r};
    },
    [](const Point& at, const List& seeds) -> List {
      const Matrices& q = at.outputs[0];
      const Matrices r = Upper(at.outputs[1]);
      const Matrices m = r * Transposed(Upper(seeds[1])) - Transposed(seeds[0]) * q;
      return {OverTriangle(seeds[0] + q * Mirrored(m), r, true)};
    }};

Matrices OffDiagonal(const Matrices& a) {
  return Lower(a, /*strict=*/true) + Upper(a, /*strict=*/true);
}

// Entry (i, j) is 1 / (values[j] - values[i]).
Matrices OverGaps(const Matrices& values) {
  const Matrices upper = Upper(ReciprocalOrZero(Transposed(values) - values, values), true);
  return upper - Transposed(upper);
}

// For a symmetric A, with E = V' dA V: the diagonal moves the values, and the rest turns V.
constexpr Derivative kEigh = {"eigh",
                              [](const Point& at, const List& tangents) -> List {
                                const Matrices& v = at.outputs[1];
                                const Matrices e = Transposed(v) * tangents[0] * v;
                                return {Diagonal(e), v * Hadamard(OverGaps(at.outputs[0]), e)};
                              },
                              [](const Point& at, const List& seeds) -> List {
                                const Matrices& v = at.outputs[1];
                                const Matrices turn =
                                    Hadamard(OverGaps(at.outputs[0]), Transposed(v) * seeds[1]);
                                return {v * (DiagonalMatrix(seeds[0]) + turn) * Transposed(v)};
                              }};

// With E = U' dA V, the symmetric part of E turns U and V together, and the skew part turns them
// apart. Only the first divides by gaps, so U V' keeps its derivative where those are zero.
class SvdIdentity {
 public:
  explicit SvdIdentity(const Point& at)
      : u_(at.outputs[0]),
        values_(at.outputs[1]),
        v_(at.outputs[2]),
        over_gaps_(0.5 * OverGaps(values_)),
        over_sums_(0.5 * OffDiagonal(ReciprocalOrZero(Transposed(values_) + values_, values_))) {}

  List Forward(const Matrices& da) const {
    const Matrices e = Transposed(u_) * da * v_;
    const Matrices together = Hadamard(over_gaps_, e + Transposed(e));
    const Matrices apart = Hadamard(over_sums_, e - Transposed(e));
    Matrices du = u_ * (together + apart);
    Matrices dv = v_ * (together - apart);
    if (IsTall(u_)) du = du + Outside(u_, da * v_);
    if (IsTall(v_)) dv = dv + Outside(v_, Transposed(da) * u_);
    return {du, Diagonal(e), dv};
  }

  List Backward(const Matrices& gu, const Matrices& gs, const Matrices& gv) const {
    const Matrices j = Transposed(u_) * gu;
    const Matrices k = Transposed(v_) * gv;
    const Matrices together = Hadamard(over_gaps_, j + k - Transposed(j + k));
    const Matrices apart = Hadamard(over_sums_, j - k - Transposed(j - k));
    Matrices ga = u_ * (DiagonalMatrix(gs) + together + apart) * Transposed(v_);
    if (IsTall(u_)) ga = ga + Outside(u_, gu) * Transposed(v_);
    if (IsTall(v_)) ga = ga + u_ * Transposed(Outside(v_, gv));
    return {ga};
  }

 private:
  static bool IsTall(const Matrices& a) { return a.rows() > a.columns(); }

  // The part of `x` that the columns of `basis` do not span, over the singular values.
  Matrices Outside(const Matrices& basis, const Matrices& x) const {
    return Hadamard(x - basis * (Transposed(basis) * x),
                    Transposed(ReciprocalOrZero(values_, values_)));
  }

  const Matrices& u_;
  const Matrices& values_;
  const Matrices& v_;
  Matrices over_gaps_;
  Matrices over_sums_;
};

constexpr Derivative kSvd = {
    "svd", [](const Point& at, const List& seeds) { return SvdIdentity(at).Forward(seeds[0]); },
    [](const Point& at, const List& seeds) {
      return SvdIdentity(at).Backward(seeds[0], seeds[1], seeds[2]);
    }};

// Both are packed.
Matrices SideBySide(const Matrices& left, const Matrices& right) {
  const auto dense = [](const Matrices& a) -> Dense {
    return {{a.layout().batch.value_or(1), a.rows(), a.columns()}, a.Filled(0)};
  };
  return {left.layout().Resized(left.rows(), left.columns() + right.columns()),
          {Concatenate("tracejit.concat()", {dense(left), dense(right)}, 2).value}};
}

// The constant orthogonal matrix `full`, whose first columns move as `thin` does. The others are
// any basis of what is left, and move as little as keeps them one.
Matrices Completed(const Matrices& thin, const Matrices& full) {
  if (full.columns() == thin.columns()) return thin;
  const Matrices rest = Columns(full, thin.columns(), full.columns() - thin.columns());
  const Matrices projected = rest - thin * (Transposed(thin) * rest);
  const Matrices r = Transposed(Cholesky(Transposed(projected) * projected));
  return SideBySide(thin, ReplaceGrad(rest, OverTriangle(projected, r, false)));
}

Vectors ForDerivative(Vectors vectors) {
  return vectors == Vectors::kNone ? Vectors::kThin : vectors;
}

}  // namespace

Matrices ReciprocalOrZero(const Matrices& divisors, const Matrices& spectrum) {
  // Large matrices are factored in Float64, so only there does the error grow with the size.
  const double noise = spectrum.type() == Type::kFloat32
                           ? 0x1p-20
                           : 0x1p-46 * std::sqrt(static_cast<double>(spectrum.rows()));
  const Matrices limit = noise * Combine(ReduceOp::kMax, Map(Op::kAbs, Detach(spectrum)));
  return Zip(divisors, limit, [](const Value& x, const Value& largest_noise) {
    const Value is_noise = ad::Apply(Op::kAbs, x.var()) <= largest_noise;
    return ad::Select(is_noise, ad::Like(x, 0), ad::Apply(Op::kRcp, x));
  });
}

QrFactors Qr(const Matrices& a, Vectors vectors) {
  QrFactors fixed = FactorQr(a, vectors);
  if (!IsRecorded(a)) return fixed;
  const int64_t count = std::min(a.rows(), a.columns());
  const List thin = WithDerivative(
      kQr, {{Columns(a, 0, count)},
            {Columns(fixed.q, 0, count), Columns(TopRows(fixed.r, count), 0, count)}});
  const Matrices q = Completed(thin[0], fixed.q);
  if (fixed.r.rows() == fixed.r.columns()) return {q, thin[1]};
  return {q, ReplaceGrad(fixed.r, Upper(Transposed(q) * a))};
}

EighFactors Eigh(const Matrices& a, Vectors vectors) {
  if (!IsRecorded(a)) return FactorEigh(a, vectors);
  const EighFactors fixed = FactorEigh(a, ForDerivative(vectors));
  const List factors = WithDerivative(kEigh, {{Mirrored(a)}, {fixed.values, fixed.vectors}});
  return {factors[0], factors[1]};
}

SvdFactors Svd(const Matrices& a, Vectors vectors) {
  if (!IsRecorded(a)) return FactorSvd(a, vectors);
  const SvdFactors fixed = FactorSvd(a, ForDerivative(vectors));
  const int64_t count = fixed.values.rows();
  const List thin = WithDerivative(
      kSvd, {{a}, {Columns(fixed.u, 0, count), fixed.values, Columns(fixed.v, 0, count)}});
  return {Completed(thin[0], fixed.u), thin[1], Completed(thin[2], fixed.v)};
}

}  // namespace tracejit::array::linalg
