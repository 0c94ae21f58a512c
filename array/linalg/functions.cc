#include "array/linalg/functions.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "array/algebra/matrix.h"
#include "array/linalg/decompositions.h"
#include "array/linalg/determinant.h"
#include "array/linalg/least_squares.h"
#include "array/linalg/matrices.h"
#include "array/linalg/operands.h"
#include "array/linalg/polar.h"
#include "array/linalg/solve.h"
#include "array/tensor/reduce.h"
#include "array/tensor/view.h"
#include "ir/base/error.h"

namespace tracejit::array::linalg {
namespace {

using Needs = Operands::Needs;

double CutoffFor(absl::string_view call, const Matrices& a, std::optional<double> cutoff) {
  const double epsilon = a.type() == Type::kFloat32 ? 0x1p-23 : 0x1p-52;
  if (!cutoff) return epsilon * static_cast<double>(std::max(a.rows(), a.columns()));
  if (std::isnan(*cutoff)) Fail(ErrorKind::kValue, call, ": `rcond` must be a number, not NaN.");
  return *cutoff < 0 ? epsilon : *cutoff;
}

void RequireAxes(absl::string_view call, const Array& tensor, size_t count) {
  if (tensor.shape.size() < count) {
    Fail(ErrorKind::kValue, call, ": needs a matrix in the last two axes, but the shape is ",
         ShapeText(tensor.shape), ".");
  }
}

}  // namespace

Results Svd(absl::string_view call, const Array& a, Vectors vectors) {
  const Operands x(call, Needs::kAnyShape, a);
  const auto [u, values, v] = Svd(x.a(), vectors);
  if (vectors == Vectors::kNone) return {x.Vector(values)};
  return {x.Matrix(u), x.Vector(values), x.Matrix(Transposed(v))};
}

Results Eigh(absl::string_view call, const Array& a, bool upper, Vectors vectors) {
  const Operands x(call, Needs::kSquare, a);
  const EighFactors factors = Eigh(upper ? Transposed(x.a()) : x.a(), vectors);
  if (vectors == Vectors::kNone) return {x.Vector(factors.values)};
  return {x.Vector(factors.values), x.Matrix(factors.vectors)};
}

ArrayRef Cholesky(absl::string_view call, const Array& a, bool upper) {
  const Operands x(call, Needs::kSquare, a);
  return x.Matrix(upper ? Transposed(Cholesky(Transposed(x.a()))) : Cholesky(x.a()));
}

Results Qr(absl::string_view call, const Array& a, Vectors vectors) {
  const Operands x(call, Needs::kAnyShape, a);
  const auto [q, r] = Qr(x.a(), vectors);
  return {x.Matrix(q), x.Matrix(r)};
}

Results Polar(absl::string_view call, const Array& a, bool left, bool proper) {
  const Operands x(call, Needs::kAnyShape, a);
  const Matrices q = PolarFactor(x.a(), proper);
  return {x.Matrix(q), x.Matrix(Symmetrized(left ? x.a() * Transposed(q) : Transposed(q) * x.a()))};
}

ArrayRef Solve(absl::string_view call, const Array& a, const Array& b) {
  const Operands x(call, Needs::kSquare, a, &b);
  return x.Solution(Solve(x.a(), x.b()));
}

ArrayRef SolveTriangular(absl::string_view call, const Array& a, const Triangle& triangle,
                         const Array& b) {
  const Operands x(call, Needs::kSquare, a, &b);
  return x.Solution(SolveTriangular(x.a(), triangle, x.b()));
}

ArrayRef Inverse(absl::string_view call, const Array& a) {
  const Operands x(call, Needs::kSquare, a);
  return x.Matrix(Solve(x.a(), x.a().Identity(x.a().rows())));
}

ArrayRef Determinant(absl::string_view call, const Array& a) {
  const Operands x(call, Needs::kSquare, a);
  return x.Number(Determinant(x.a()));
}

ArrayRef AnyDeterminant(absl::string_view call, const Array& a) {
  const ArrayType& type = a.type();
  const bool has_four_rows =
      IsFloat(type.element()) && type.dims() == absl::Span<const int>({4, 4});
  return type.is_tensor() || has_four_rows ? Determinant(call, a) : array::Determinant(a);
}

Results LogDeterminant(absl::string_view call, const Array& a) {
  const Operands x(call, Needs::kSquare, a);
  const auto [sign, logarithm] = LogDeterminant(x.a());
  return {x.Number(sign), x.Number(logarithm)};
}

ArrayRef PseudoInverse(absl::string_view call, const Array& a, std::optional<double> cutoff) {
  const Operands x(call, Needs::kAnyShape, a);
  return x.Matrix(PseudoInverse(x.a(), CutoffFor(call, x.a(), cutoff)));
}

Results LeastSquares(absl::string_view call, const Array& a, const Array& b,
                     std::optional<double> cutoff) {
  const Operands x(call, Needs::kAnyShape, a, &b);
  const LeastSquaresFit fit = LeastSquares(x.a(), x.b(), CutoffFor(call, x.a(), cutoff));
  return {x.Solution(fit.x), x.ForEachSide(fit.residuals), x.Number(fit.rank),
          x.Vector(fit.singular_values)};
}

ArrayRef TensorDiagonal(absl::string_view call, const Array& tensor) {
  RequireAxes(call, tensor, 1);
  auto [shape, value] = DenseOf(tensor);
  const int64_t columns = shape.back();
  shape.pop_back();
  if (shape.empty()) {
    const Matrices matrix = DiagonalMatrix(Matrices({columns, 1, 1}, {value}));
    return MakeTensor(tensor.type(), {columns, columns}, matrix.Filled(0));
  }
  const int64_t rows = shape.back();
  shape.pop_back();
  const Matrices diagonal = Diagonal(Matrices({rows, columns, ElementCount(shape)}, {value}));
  shape.push_back(diagonal.rows());
  return MakeTensor(tensor.type(), shape, diagonal.Filled(0));
}

ArrayRef TensorTrace(absl::string_view call, const Array& tensor) {
  RequireAxes(call, tensor, 2);
  const ArrayRef diagonal = TensorDiagonal(call, tensor);
  return Reduce(call, ReduceOp::kAdd, *diagonal, NamedAxes(call, *diagonal, {-1}));
}

}  // namespace tracejit::array::linalg
