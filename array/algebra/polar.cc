// The problem: Newton's iteration for Q inverts the matrix, so it fails at a singular one and is
// inaccurate near it. A singular value decomposition always works, but has no derivative where two
// singular values are equal, as they are in every rotation.
//
// The method: Jacobi rotations give L A R' = D, without derivatives, and Q is L' R. Any constant
// orthogonal L and R have Q(A) = L' Q(L A R') R. So the derivatives are those of Newton's iteration
// from D, where zeros can be raised to the rounding error and inverses are exact.

#include "array/algebra/polar.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "array/algebra/formulas.h"
#include "array/algebra/geometry.h"
#include "array/algebra/matrix.h"
#include "array/algebra/term.h"
#include "array/core/convert.h"

namespace tracejit::array {
namespace {

using Rows = std::vector<std::vector<Term>>;

struct Angle {
  Term cosine;
  Term sine;

  void Turn(Term& x, Term& y) const {
    Term turned = Fma(cosine, x, sine * y);
    y = Fma(cosine, y, -(sine * x));
    x = std::move(turned);
  }
};

// That of the point (x, y), and zero if the point is far below the rounding error `epsilon`.
Angle AngleOf(const Term& x, const Term& y, double epsilon) {
  const Term squares = Fma(x, x, y * y);
  const Term is_zero = squares < std::pow(epsilon, 4);
  const Term factor = Apply(Op::kRsqrt, squares);
  return {Select(is_zero, 1.0, x * factor), Select(is_zero, 0.0, y * factor)};
}

// Keeps `middle` equal to `left * matrix * transpose(right)`, and makes it diagonal.
struct Jacobi {
  Jacobi(const Term& matrix, size_t size)
      : epsilon(Epsilon(matrix)), left(size, std::vector<Term>(size, 0.0)), middle(left) {
    for (size_t i = 0; i < size; ++i) {
      left[i][i] = 1.0;
      for (size_t j = 0; j < size; ++j) middle[i][j] = matrix[i][j];
    }
    right = left;
  }

  // Zeroes the entries (i, j) and (j, i). One rotation makes them equal, and a pair removes them.
  void Eliminate(size_t i, size_t j) {
    Term a = middle[i][i], b = middle[i][j], c = middle[j][i], d = middle[j][j];
    const Term trace = a + d;
    Angle rows = AngleOf(trace, c - b, epsilon);
    rows.Turn(a, c);
    rows.Turn(b, d);
    const Term half = 0.5 * (a - d);
    const Term radius = Apply(Op::kSqrt, Fma(half, half, b * b));
    const Term run = Apply(Op::kAbs, half) + radius;
    const Angle columns = AngleOf(run, MulSign(b, half), epsilon);
    Angle{columns.cosine, -columns.sine}.Turn(rows.cosine, rows.sine);
    for (size_t k = 0; k < middle.size(); ++k) {
      rows.Turn(middle[i][k], middle[j][k]);
      rows.Turn(left[i][k], left[j][k]);
    }
    for (size_t k = 0; k < middle.size(); ++k) {
      columns.Turn(middle[k][i], middle[k][j]);
      columns.Turn(right[i][k], right[j][k]);
    }
  }

  // Moves the signs of the diagonal into `left`. An entry that is only rounding error has no sign
  // of its own, and takes the one that avoids a reflection, unless `determinant` is negative.
  void MoveSigns(const Term& determinant) {
    std::vector<Term> signs;
    Term orientation = 1.0;
    for (size_t i = 0; i < middle.size(); ++i) {
      signs.push_back(Sign(middle[i][i]));
      orientation = orientation * signs[i];
    }
    for (size_t i = 0; i < middle.size(); ++i) {
      middle[i][i] = Apply(Op::kAbs, middle[i][i]);
      const Term is_free = (middle[i][i] < 8 * epsilon) & (determinant >= 0);
      const Term sign = Select(is_free, signs[i] * orientation, signs[i]);
      orientation = Select(is_free, 1.0, orientation);
      for (Term& entry : left[i]) entry = entry * sign;
    }
  }

  double epsilon;
  Rows left, middle, right;
};

ArrayRef MatrixOf(const ArrayType& type, const Rows& rows) {
  return Generate(type, rows.size(), [&](size_t i) { return Assemble(type.child(), rows[i]); });
}

// `matrix` over its largest entry. A zero matrix has no Q of its own, and so gets no derivative.
Term ScaledToOne(const Term& matrix, size_t size) {
  const Term entries = Detach(matrix);
  Term largest = 0.0;
  for (size_t i = 0; i < size * size; ++i)
    largest = Apply(Op::kMax, largest, Apply(Op::kAbs, entries[i / size][i % size]));
  largest = Select(Equal(largest, 0), std::numeric_limits<double>::infinity(), largest);
  Rows rows(size);
  for (size_t i = 0; i < size * size; ++i)
    rows[i / size].push_back(matrix[i / size][i % size] / largest);
  return MatrixOf(matrix.array()->type(), rows);
}

// Higham's scaled Newton iteration. Its limit does not depend on the balance.
Term NewtonIteration(Term q, int64_t steps) {
  for (int64_t step = 0; step < steps; ++step) {
    const Term dual = Transposed(*Inverse(*q.array()));
    const Term dual_size = SquaredFrobeniusNorm(Detach(dual).array());
    const Term ratio = dual_size / SquaredFrobeniusNorm(Detach(q).array());
    const Term balance = Apply(Op::kSqrt, Apply(Op::kSqrt, ratio));
    const Term half = q * (0.5 * balance);
    q = half + dual * (0.5 / balance);
  }
  return q;
}

Term OrthogonalFactor(const ArrayRef& matrix, int64_t steps) {
  const ArrayType& type = matrix->type();
  const size_t size = matrix->size();
  const Term scaled = ScaledToOne(matrix, size);
  const Term fixed = Detach(scaled);

  Jacobi jacobi(fixed, size);
  // Convergence is quadratic. This is one sweep more than random and degenerate matrices need.
  const int64_t enough = size == 2 ? 1 : size + (type.element() == Type::kFloat64 ? 3 : 2);
  for (int64_t sweep = 0; sweep < std::min(steps, enough); ++sweep) {
    for (size_t i = 0; i < size; ++i) {
      for (size_t j = i + 1; j < size; ++j) jacobi.Eliminate(i, j);
    }
  }
  jacobi.MoveSigns(Determinant(*fixed.array()));
  const Term left = MatrixOf(type, jacobi.left);
  const Term right = MatrixOf(type, jacobi.right);
  const auto transposed = [](const Term& x) -> Term { return Transposed(*x.array()); };
  // A step of Schulz's iteration removes the rounding errors that the rotations have gathered.
  const Term rough = transposed(left) * right;
  Term q = rough * (1.5 - 0.5 * (transposed(rough) * rough));
  if (!IsRecorded(scaled)) return q;

  Rows diagonal(size, std::vector<Term>(size, 0.0));
  for (size_t i = 0; i < size; ++i)
    diagonal[i][i] = Apply(Op::kMax, jacobi.middle[i][i], jacobi.epsilon);
  const Term turned = left * scaled;
  const Term start = ReplaceGrad(MatrixOf(type, diagonal), turned * transposed(right));
  const Term limit = NewtonIteration(start, steps);
  return ReplaceGrad(q, transposed(left) * limit * right);
}

}  // namespace

std::pair<ArrayRef, ArrayRef> PolarDecomposition(const ArrayRef& matrix, int64_t steps) {
  kMatrix.Check("polar_decomp", matrix->type());
  if (matrix->type().element() == Type::kFloat16) {
    const auto [q, p] = PolarDecomposition(WithElement(*matrix, Type::kFloat32), steps);
    return {WithElement(*q, Type::kFloat16), WithElement(*p, Type::kFloat16)};
  }
  const ArrayRef q = OrthogonalFactor(matrix, steps).array();
  return {q, MatrixProduct(*Transposed(*q), *matrix)};
}

}  // namespace tracejit::array
