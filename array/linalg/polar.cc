// The problem: Q is U V', but those two have no derivative at repeated singular values, which
// every rotation has. Leaving that part out gives the first derivative of Q, and not the second.
//
// The method: A = Q P gives dQ = Q X, where the skew X solves P X + X P = C - C' for C = Q' dA.
// That equation is an identity of its own, whose derivative is the same equation again. The SVD
// only solves it, dividing by sums of singular values and never by gaps.

#include "array/linalg/polar.h"

#include <cstdint>

#include "ad/tape/ops.h"
#include "array/linalg/decompositions.h"
#include "array/linalg/derivative.h"
#include "array/linalg/determinant.h"
#include "array/linalg/factors.h"
#include "array/linalg/solve.h"

namespace tracejit::array::linalg {
namespace {

Matrices SkewSolution(const Matrices& p, const Matrices& values, const Matrices& v,
                      const Matrices& c);

// The inputs are P, C, and the eigenvalues and vectors of P.
constexpr Derivative kSkewSolution = {
    "lyapunov",
    [](const Point& at, const List& tangents) -> List {
      const Matrices c = tangents[1] - tangents[0] * at.outputs[0];
      return {SkewSolution(at.inputs[0], at.inputs[2], at.inputs[3], c)};
    },
    [](const Point& at, const List& seeds) -> List {
      const Matrices y = SkewSolution(at.inputs[0], at.inputs[2], at.inputs[3], seeds[0]);
      return {y * at.outputs[0], y};
    }};

Matrices SkewSolution(const Matrices& p, const Matrices& values, const Matrices& v,
                      const Matrices& c) {
  const auto skew = [](const Matrices& upper) { return upper - Transposed(upper); };
  const Matrices turned = Transposed(v) * skew(Upper(Detach(c) - Transposed(Detach(c)), true)) * v;
  const Matrices over_sums = ReciprocalOrZero(Transposed(values) + values, values);
  const Matrices x = v * skew(Upper(Hadamard(turned, over_sums), true)) * Transposed(v);
  return WithDerivative(kSkewSolution, {{p, c, values, v}, {skew(Upper(x, true))}})[0];
}

// It is its own transpose. The inputs are A, which is not wide, and the eigenvalues and vectors of
// P.
List PolarSlope(const Point& at, const List& seeds) {
  const Matrices& q = at.outputs[0];
  const Matrices p = Symmetrized(Transposed(q) * at.inputs[0]);
  const Matrices c = Transposed(q) * seeds[0];
  const Matrices inside = q * SkewSolution(p, at.inputs[1], at.inputs[2], c);
  if (q.rows() == q.columns()) return {inside};
  return {inside + Transposed(Solve(p, Transposed(seeds[0] - q * c)))};
}

constexpr Derivative kPolar = {"polar", PolarSlope, PolarSlope};

}  // namespace

Matrices Symmetrized(const Matrices& a) { return 0.5 * a + 0.5 * Transposed(a); }

Matrices PolarFactor(const Matrices& a, bool proper) {
  if (a.rows() < a.columns()) return Transposed(PolarFactor(Transposed(a), proper));
  auto [u, values, v] = FactorSvd(a, Vectors::kThin);
  if (const int64_t size = a.rows(); proper && size == a.columns() && size > 0) {
    // A reflection moves into P, along the direction of the smallest singular value.
    const Matrices reflects =
        Map(Determinant(u * Transposed(v)), [](const ad::Value& x) { return x < 0; });
    const Matrices last = Columns(a.Identity(size), size - 1, 1);
    const Matrices signs = a.Full(size, 1, 1) - Select(reflects, 2 * last, a.Zeros(1, 1));
    u = Hadamard(u, Transposed(signs));
    values = Hadamard(values, signs);
  }
  return WithDerivative(kPolar, {{a, values, v}, {u * Transposed(v)}})[0];
}

}  // namespace tracejit::array::linalg
