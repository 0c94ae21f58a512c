#include "array/linalg/solve.h"

#include <cstdint>

#include "array/linalg/derivative.h"
#include "array/linalg/factors.h"

namespace tracejit::array::linalg {
namespace {

// A X = B gives dX = inv(A) (dB - dA X). The inputs are A, B, and the LU factors and order if A is
// no triangle. Every order solves with those again.
class System {
 public:
  static uint8_t Options(const Triangle& t) {
    return (t.lower ? 1 : 0) | (t.transposed ? 2 : 0) | (t.unit_diagonal ? 4 : 0);
  }

  explicit System(const Point& at)
      : inputs_(at.inputs),
        x_(at.outputs[0]),
        triangle_{(at.options & 1) != 0, (at.options & 2) != 0, (at.options & 4) != 0} {}

  List Forward(const List& tangents) const {
    const Matrices da = PartRead(tangents[0]);
    return {Solved(triangle_.transposed,
                   tangents[1] - (triangle_.transposed ? Transposed(da) : da) * x_)};
  }

  List Backward(const List& seeds) const {
    const Matrices gb = Solved(!triangle_.transposed, seeds[0]);
    return {-PartRead(triangle_.transposed ? x_ * Transposed(gb) : gb * Transposed(x_)), gb};
  }

 private:
  bool is_triangular() const { return inputs_.size() == 2; }

  Matrices PartRead(const Matrices& a) const {
    if (!is_triangular()) return a;
    return triangle_.lower ? Lower(a, triangle_.unit_diagonal) : Upper(a, triangle_.unit_diagonal);
  }

  Matrices Solved(bool transposed, const Matrices& b) const {
    if (!is_triangular()) return Solve(inputs_[0], inputs_[2], inputs_[3], transposed, b);
    return SolveTriangular(inputs_[0], {triangle_.lower, transposed, triangle_.unit_diagonal}, b);
  }

  const List& inputs_;
  const Matrices& x_;
  Triangle triangle_;
};

constexpr Derivative kSolve = {
    "solve", [](const Point& at, const List& seeds) { return System(at).Forward(seeds); },
    [](const Point& at, const List& seeds) { return System(at).Backward(seeds); }};

// The lower triangle with half the diagonal.
Matrices LowerHalf(const Matrices& a) { return 0.5 * (Lower(a) + Lower(a, /*strict=*/true)); }

// inv(L) X inv(L)', or the same with the transpose of L.
Matrices Congruent(const Matrices& l, bool transposed, const Matrices& x) {
  const Triangle triangle = {.lower = true, .transposed = transposed};
  return Transposed(SolveTriangular(l, triangle, Transposed(SolveTriangular(l, triangle, x))));
}

// For a symmetric A: inv(L) dA inv(L)' is the triangular inv(L) dL plus its transpose.
constexpr Derivative kCholesky = {
    "cholesky",
    [](const Point& at, const List& tangents) -> List {
      const Matrices l = Lower(at.outputs[0]);
      return {l * LowerHalf(Congruent(l, false, tangents[0]))};
    },
    [](const Point& at, const List& seeds) -> List {
      const Matrices l = Lower(at.outputs[0]);
      return {Congruent(l, true, LowerHalf(Transposed(l) * Lower(seeds[0])))};
    }};

}  // namespace

Matrices Solve(const Matrices& a, const Matrices& b) {
  const LuFactors factors = FactorLu(a);
  return Solve(a, factors.lu, factors.order, /*transposed=*/false, b);
}

Matrices Solve(const Matrices& a, const Matrices& lu, const Matrices& order, bool transposed,
               const Matrices& b) {
  return WithDerivative(kSolve, {{a, b, lu, order},
                                 {Substitute(lu, order, transposed, b)},
                                 System::Options({.transposed = transposed})})[0];
}

Matrices SolveTriangular(const Matrices& a, const Triangle& triangle, const Matrices& b) {
  return WithDerivative(kSolve,
                        {{a, b}, {Substitute(a, triangle, b)}, System::Options(triangle)})[0];
}

Matrices Cholesky(const Matrices& a) {
  return WithDerivative(kCholesky, {{Mirrored(a)}, {FactorCholesky(a)}})[0];
}

}  // namespace tracejit::array::linalg
