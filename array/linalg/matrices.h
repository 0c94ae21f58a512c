// A batch of matrices of one size, and the algebra in which linalg's formulas are written.
//
// A batch has one of two layouts. In **lanes**, each entry is a value of its own and each lane has
// a matrix, so all work fuses into the kernel. **Packed**, one value holds the matrices in
// row-major order, and routines do the work. Only the functions here and in factors.h tell them
// apart. All here are differentiable, and their operands have one layout.

#ifndef ARRAY_LINALG_MATRICES_H_
#define ARRAY_LINALG_MATRICES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ad/tape/value.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::array::linalg {

// The most rows and columns of a matrix in lanes.
inline constexpr int64_t kLargestInLanes = 4;

struct Layout {
  int64_t rows = 0;
  int64_t columns = 0;
  std::optional<int64_t> batch;  // The number of matrices, if they are packed.

  Layout Resized(int64_t new_rows, int64_t new_columns) const {
    return {new_rows, new_columns, batch};
  }
  int64_t value_count() const { return batch ? 1 : rows * columns; }
};

class Matrices {
 public:
  // Zeros, which cost nothing in sums and products.
  Matrices(const Layout& layout, BackendId backend, Type type);
  // An empty one of `values` stands for zeros, but not all may be. Packed ones may have width 1.
  Matrices(const Layout& layout, std::vector<ad::Value> values);

  // Others with this layout and these elements.
  Matrices Zeros(int64_t rows, int64_t columns) const;
  Matrices Full(int64_t rows, int64_t columns, double entry) const;
  Matrices Identity(int64_t size) const;

  const Layout& layout() const { return layout_; }
  int64_t rows() const { return layout_.rows; }
  int64_t columns() const { return layout_.columns; }
  bool is_packed() const { return layout_.batch.has_value(); }
  BackendId backend() const { return backend_; }
  Type type() const { return type_; }
  bool is_zero() const;

  // An empty one stands for zeros.
  const std::vector<ad::Value>& values() const { return values_; }
  std::vector<ad::Value>& values() { return values_; }
  // One of them, or the zeros that it stands for.
  ad::Value Filled(int64_t index) const;

  // In lanes: an entry, to read and to write.
  ad::Value operator()(int64_t row, int64_t column) const {
    return Filled(row * columns() + column);
  }
  ad::Value& at(int64_t row, int64_t column) { return values_[row * columns() + column]; }

 private:
  Layout layout_;
  BackendId backend_;
  Type type_;
  std::vector<ad::Value> values_;
};

// Entry by entry. A single row or column is repeated to fit the other operands.
Matrices Map(const Matrices& a, absl::FunctionRef<ad::Value(const ad::Value&)> function);
Matrices Map(Op op, const Matrices& a);
Matrices Zip(const Matrices& a, const Matrices& b,
             absl::FunctionRef<ad::Value(const ad::Value&, const ad::Value&)> function);
Matrices Select(const Matrices& mask, const Matrices& a, const Matrices& b);
Matrices operator+(const Matrices& a, const Matrices& b);
Matrices operator-(const Matrices& a, const Matrices& b);
Matrices operator-(const Matrices& a);
Matrices operator*(double factor, const Matrices& a);
Matrices Hadamard(const Matrices& a, const Matrices& b);
Matrices Detach(const Matrices& a);
// The contents of `primal` with the derivative of `source`.
Matrices ReplaceGrad(const Matrices& primal, const Matrices& source);
// Whether operations on `a` go on the tape.
bool IsRecorded(const Matrices& a);

// The matrix product.
Matrices operator*(const Matrices& a, const Matrices& b);
// All entries of each matrix combined, as a 1 x 1 matrix.
Matrices Combine(ReduceOp op, const Matrices& a);

// Entry (i, j) is that of `a` at the row-major position offset + i * row_step + j * column_step.
struct Window {
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;
  int64_t offset = 0;
};
Matrices Rearrange(const Matrices& a, const Window& window);
Matrices Transposed(const Matrices& a);
Matrices Repeated(const Matrices& a, int64_t rows, int64_t columns);
Matrices Columns(const Matrices& a, int64_t first, int64_t count);
Matrices TopRows(const Matrices& a, int64_t count);
// As a column, and from a column.
Matrices Diagonal(const Matrices& a);
Matrices DiagonalMatrix(const Matrices& column);

// Zeroes the entries above, or below, the diagonal, and with `strict` those on it too.
Matrices Lower(const Matrices& a, bool strict = false);
Matrices Upper(const Matrices& a, bool strict = false);
// The symmetric matrix with the lower triangle of `a`.
Matrices Mirrored(const Matrices& a);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_MATRICES_H_
