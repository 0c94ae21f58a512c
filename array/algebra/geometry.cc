#include "array/algebra/geometry.h"

#include <cmath>
#include <cstddef>
#include <numbers>
#include <utility>

#include "array/core/convert.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

constexpr int64_t kMaxHarmonicOrder = 10;

bool IsMatrix(const ArrayType& type) { return type.kind() == Kind::kMatrix; }
bool HasEntries(const ArrayType& type, int count) {
  return type.is_nested() && type.dims()[0] == count;
}

// A 3D vector that starts at another entry, and shares the slots of `vector`.
Term Rolled(const Array& vector, size_t first) {
  return MakeNested(vector.type(), {vector.entries[first], vector.entries[(first + 1) % 3],
                                    vector.entries[(first + 2) % 3]});
}

}  // namespace

constexpr Requirement kVector3 = {"a 3D vector",
                                  [](const ArrayType& type) { return HasEntries(type, 3); }};
constexpr Requirement kQuaternion = {
    "a quaternion", [](const ArrayType& type) { return type.kind() == Kind::kQuaternion; }};
constexpr Requirement kMatrix = {"a matrix", &IsMatrix};
constexpr Requirement kMatrix3 = {"a matrix of 3 rows", [](const ArrayType& type) {
                                    return IsMatrix(type) && HasEntries(type, 3);
                                  }};
constexpr Requirement kMatrix4 = {"a matrix of 4 rows", [](const ArrayType& type) {
                                    return IsMatrix(type) && HasEntries(type, 4);
                                  }};
constexpr Requirement kMatrix3Or4 = {"a matrix of 3 or 4 rows", [](const ArrayType& type) {
                                       return kMatrix3.holds(type) || kMatrix4.holds(type);
                                     }};
constexpr Requirement kMatrixOrDiagonal = {
    "a matrix, or a float vector of a fixed size", [](const ArrayType& type) {
      return IsMatrix(type) ||
             (type.kind() == Kind::kVector && IsFloat(type.element()) && type.dims()[0] >= 2);
    }};

void Requirement::Refuse(absl::string_view call, absl::string_view given) const {
  Fail(ErrorKind::kType, CallText(call), ": needs ", wanted, ", not ", given, ".");
}

ArrayRef Cross(const ArrayRef& a, const ArrayRef& b) {
  for (const ArrayType* type : {&a->type(), &b->type()}) {
    if (!kVector3.holds(*type) || IsMatrix(*type)) kVector3.Refuse("cross", type->name());
  }
  return Fma(Rolled(*a, 1), Rolled(*b, 2), -(Rolled(*a, 2) * Rolled(*b, 1))).array();
}

Term AbsDot(const Term& a, const Term& b) { return Apply(Op::kAbs, Dot(a, b)); }

ArrayRef SphericalDirection(const Term& theta, const Term& phi) {
  const Term sin_theta = Apply(Op::kSin, theta);
  const Term cos_theta = Apply(Op::kCos, theta);
  const Term sin_phi = Apply(Op::kSin, phi);
  const Term x = sin_theta * Apply(Op::kCos, phi);
  const ArrayType& like = x.array() ? x.array()->type() : ArrayType::Number(Type::kFloat32);
  return Assemble(like.WithShape(Kind::kVector, {3}), {x, sin_theta * sin_phi, cos_theta});
}

// Each harmonic is a polynomial in z, times the real or the imaginary part of (x + iy)^m. The
// polynomials of one order m follow a recurrence in the degree, which starts at l = m.
std::vector<Term> SphericalHarmonics(const ArrayRef& direction, int64_t order) {
  kVector3.Check("sh_eval", direction->type());
  if (order < 0 || order > kMaxHarmonicOrder) {
    Fail(ErrorKind::kRuntime, "tracejit.sh_eval(): the order must be from 0 to ", kMaxHarmonicOrder,
         ", not ", order, ".");
  }
  const Term x = direction->entries[0];
  const Term y = direction->entries[1];
  const Term z = direction->entries[2];
  std::vector<Term> harmonics((order + 1) * (order + 1), 0);
  Term real = x;
  Term imaginary = y;
  double diagonal = 1 / std::sqrt(4 * std::numbers::pi);
  for (int m = 0; m <= order; ++m) {
    if (m >= 1) diagonal *= -std::sqrt((2.0 * m + 1) / (2 * m) * (m == 1 ? 2 : 1));
    if (m >= 2) {
      Term next = Fma(x, real, -(y * imaginary));
      imaginary = Fma(x, imaginary, y * real);
      real = std::move(next);
    }
    Term previous = 0.0;
    Term polynomial = Like(z, diagonal);
    double factor = 1;
    for (int l = m; l <= order; ++l) {
      if (l > m) {
        const double last = std::exchange(factor, std::sqrt((4.0 * l * l - 1) / (l * l - m * m)));
        const Term scaled = z * factor;
        previous = std::exchange(polynomial, Fma(scaled, polynomial, previous * (-factor / last)));
      }
      const int centre = l * (l + 1);
      harmonics[centre + m] = m != 0 ? polynomial * real : polynomial;
      if (m != 0) harmonics[centre - m] = polynomial * imaginary;
    }
  }
  return harmonics;
}

ArrayRef Diagonal(const ArrayRef& array) {
  const ArrayType& type = array->type();
  kMatrixOrDiagonal.Check("diag", type);
  const int size = type.dims()[0];
  if (IsMatrix(type)) {
    return Generate(type.child(), size,
                    [&](size_t i) { return Convert((*array)[i][i], type.child().child()); });
  }
  const ArrayType& matrix = type.WithShape(Kind::kMatrix, {size, size});
  return Generate(matrix, size, [&](size_t row) {
    std::vector<Term> entries(size, 0);
    entries[row] = array->entries[row];
    return Assemble(matrix.child(), entries);
  });
}

Term Trace(const ArrayRef& matrix) {
  kMatrix.Check("trace", matrix->type());
  const Term diagonal = Diagonal(matrix);
  Term sum = diagonal[0];
  for (size_t i = 1; i < matrix->size(); ++i) sum = sum + diagonal[i];
  return sum;
}

Term SquaredFrobeniusNorm(const ArrayRef& matrix) {
  kMatrix.Check("frob", matrix->type());
  std::vector<Term> squares;
  for (const ArrayRef& row : matrix->entries) {
    for (const ArrayRef& entry : row->entries) squares.push_back(Term(entry) * entry);
  }
  Term sum = squares[0];
  for (size_t i = 1; i < squares.size(); ++i) sum = sum + squares[i];
  return sum;
}

}  // namespace tracejit::array
