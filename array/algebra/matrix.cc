#include "array/algebra/matrix.h"

#include <bit>
#include <cstdint>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/elementwise.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

// Cofactors take exponential time and are inaccurate for large matrices.
constexpr size_t kLargestInverse = 8;

bool IsSquare(const ArrayType& type) {
  const absl::Span<const int> dims = type.dims();
  return dims.size() >= 2 && dims[0] == dims[1] && dims[0] > 0;
}

// Its minors would overflow where the determinant or the inverse fits.
bool IsSquareOfHalves(const Array& matrix) {
  return IsSquare(matrix.type()) && matrix.type().element() == Type::kFloat16;
}

void CheckSquare(const char* call, const Array& matrix) {
  if (!IsSquare(matrix.type())) {
    Fail(ErrorKind::kType, CallText(call), ": needs a square matrix, not a ", matrix.type().name(),
         ".");
  }
}

using Entry = absl::FunctionRef<const Array&(size_t)>;

ArrayRef SumOfProducts(size_t count, Entry a, Entry b) {
  ArrayRef sum = Apply(Op::kMul, a(0), b(0));
  for (size_t k = 1; k < count; ++k) sum = Apply(Op::kFma, a(k), b(k), *sum);
  return sum;
}

// An array of `kind` with `size` entries, whose type follows from theirs.
ArrayRef Assemble(Kind kind, size_t size, absl::FunctionRef<ArrayRef(size_t)> entry) {
  Entries entries;
  for (size_t i = 0; i < size; ++i) entries.push_back(entry(i));
  const ArrayType& child = entries[0]->type();
  absl::InlinedVector<int, kMaxNesting + 1> dims = {static_cast<int>(size)};
  dims.insert(dims.end(), child.dims().begin(), child.dims().end());
  return MakeNested(child.WithShape(kind, dims), std::move(entries));
}

// Determinants of submatrices, each computed once. Rows and columns are given as sets of bits.
class Minors {
 public:
  Minors(const char* call, const Array& matrix) : matrix_(matrix) {
    CheckSquare(call, matrix);
    if (matrix.size() > kLargestInverse) {
      Fail(ErrorKind::kValue, CallText(call), ": takes at most ", kLargestInverse, " rows, not ",
           matrix.size(), ".");
    }
  }

  ArrayRef Whole() { return Of(all(), all()); }
  ArrayRef Without(size_t row, size_t column) {
    return Of(all() ^ 1U << row, all() ^ 1U << column);
  }

 private:
  uint32_t all() const { return (1U << matrix_.size()) - 1; }

  // With these exact to rounding, three rows are as accurate as pivoting would make them.
  static ArrayRef OfTwoRows(const Array& top, const Array& bottom, uint32_t columns) {
    const size_t left = std::countr_zero(columns);
    const size_t right = std::bit_width(columns) - 1;
    return Zip(
        "det", top[0].type(), {&top[left], &bottom[right], &top[right], &bottom[left]},
        [](absl::Span<const ad::Value> x) { return DifferenceOfProducts(x[0], x[1], x[2], x[3]); });
  }

  // Laplace expansion along the first row.
  ArrayRef Of(uint32_t rows, uint32_t columns) {
    if (rows == 0) return Constant(matrix_.type().leaf(), 1);
    const Array& row = matrix_[std::countr_zero(rows)];
    if (std::has_single_bit(rows)) return Copy(row[std::countr_zero(columns)]);
    const uint32_t key = rows << kLargestInverse | columns;
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    if (std::popcount(rows) == 2 && IsFloat(matrix_.type().element())) {
      return known_[key] = OfTwoRows(row, matrix_[std::bit_width(rows) - 1], columns);
    }
    ArrayRef sum;
    bool negative = false;
    for (uint32_t rest = columns; rest != 0; rest &= rest - 1, negative = !negative) {
      const int column = std::countr_zero(rest);
      const ArrayRef term =
          Apply(Op::kMul, row[column], *Of(rows & (rows - 1), columns ^ 1U << column));
      sum = sum ? Apply(negative ? Op::kSub : Op::kAdd, *sum, *term) : term;
    }
    return known_[key] = sum;
  }

  const Array& matrix_;
  absl::flat_hash_map<uint32_t, ArrayRef> known_;
};

}  // namespace

// Kahan's method: what the second product loses in rounding is added back, as a constant.
ad::Value DifferenceOfProducts(const ad::Value& a, const ad::Value& b, const ad::Value& c,
                               const ad::Value& d) {
  const ad::Value product = c * d;
  const ad::Value lost = ad::Apply(Op::kFma, -ad::Value(c.var()), d.var(), product.var());
  const ad::Value is_finite = ad::Apply(Op::kAbs, lost) < std::numeric_limits<double>::infinity();
  return ad::Apply(Op::kFma, a, b, -product) + ad::Select(is_finite, lost, ad::Like(lost, 0));
}

ArrayRef MatrixProduct(const Array& a, const Array& b) {
  // A plain square array counts as a matrix, unless it is a vector of the other one's entries.
  const auto is_matrix = [](const ArrayType& type, const ArrayType& other) {
    return type.kind() == Kind::kMatrix ||
           (IsSquare(type) && type.dims().size() >= other.dims().size());
  };
  const bool left = is_matrix(a.type(), b.type());
  const bool right = is_matrix(b.type(), a.type());
  const auto fits = [](const ArrayType& type) {
    return type.kind() == Kind::kVector || type.kind() == Kind::kMatrix;
  };
  const size_t size = a.size();
  if (!fits(a.type()) || !fits(b.type()) || b.size() != size || size == 0) {
    Fail(ErrorKind::kType, "tracejit.matmul(): cannot multiply a ", a.type().name(), " and a ",
         b.type().name(), ". They must be matrices or vectors of one size.");
  }

  const auto product = [&](size_t row, size_t column) {
    return SumOfProducts(
        size, [&](size_t k) -> const Array& { return left ? a[row][k] : a[k]; },
        [&](size_t k) -> const Array& { return right ? b[k][column] : b[k]; });
  };
  if (!left && !right) return product(0, 0);
  if (left != right) return Assemble(Kind::kVector, size, [&](size_t i) { return product(i, i); });
  const bool special = a.type().is_special() || b.type().is_special();
  return Assemble(special ? Kind::kMatrix : Kind::kVector, size, [&](size_t row) {
    return Assemble(Kind::kVector, size, [&](size_t column) { return product(row, column); });
  });
}

ArrayRef Transposed(const Array& matrix) {
  CheckSquare("transpose", matrix);
  return Generate(matrix.type(), matrix.size(), [&](size_t row) {
    return Generate(matrix.type().child(), matrix.size(),
                    [&](size_t column) { return Copy(matrix[column][row]); });
  });
}

ArrayRef Determinant(const Array& matrix) {
  if (IsSquareOfHalves(matrix))
    return WithElement(*Determinant(*WithElement(matrix, Type::kFloat32)), Type::kFloat16);
  return Minors("det", matrix).Whole();
}

ArrayRef Inverse(const Array& matrix) {
  if (IsSquareOfHalves(matrix))
    return WithElement(*Inverse(*WithElement(matrix, Type::kFloat32)), Type::kFloat16);
  Minors minors("inverse", matrix);
  const ArrayRef scale = Apply(Op::kRcp, *minors.Whole());
  const ArrayRef negated = Apply(Op::kNeg, *scale);
  return Generate(matrix.type(), matrix.size(), [&](size_t row) {
    return Generate(matrix.type().child(), matrix.size(), [&](size_t column) {
      return Apply(Op::kMul, *minors.Without(column, row),
                   (row + column) % 2 == 0 ? *scale : *negated);
    });
  });
}

}  // namespace tracejit::array
