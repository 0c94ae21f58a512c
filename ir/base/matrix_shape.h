// Where the matrix of a kMatVec or a kOuterAdd lies in its array.

#ifndef IR_BASE_MATRIX_SHAPE_H_
#define IR_BASE_MATRIX_SHAPE_H_

#include <cstddef>
#include <cstdint>

#include "ir/base/op.h"

namespace tracejit {

// Element (i, j) is `i * row_step() + j * column_step()` elements after the first.
struct MatrixShape {
  static constexpr uint32_t kLongestSide = 1 << 12;
  static constexpr uint32_t kLargestStride = (1 << 18) - 1;
  // The operands of a product's node besides the elements of its vectors.
  static constexpr size_t kOtherOperands = 3;

  // A node's `bits` are the lower half of the packed form. The operands tell the rest.
  static constexpr MatrixShape OfNode(Op op, uint64_t bits, size_t operand_count) {
    MatrixShape shape = Unpack(bits);
    shape.columns = static_cast<uint32_t>(operand_count - kOtherOperands) -
                    (op == Op::kOuterAdd ? shape.rows : 0);
    return shape;
  }
  static constexpr MatrixShape Unpack(uint64_t bits) {
    return {.rows = static_cast<uint32_t>(bits >> 2 & (kLongestSide - 1)) + 1,
            .columns = static_cast<uint32_t>(bits >> 32),
            .stride = static_cast<uint32_t>(bits >> 14 & kLargestStride),
            .transposed = (bits & 2) != 0};
  }
  // Bit 0 is left clear: a kOuterAdd uses it as a kScatter does.
  constexpr uint64_t Pack() const {
    return uint64_t{columns} << 32 | stride << 14 | (rows - 1) << 2 | (transposed ? 2 : 0);
  }

  constexpr uint32_t row_step() const { return transposed ? 1 : stride; }
  constexpr uint32_t column_step() const { return transposed ? stride : 1; }
  constexpr uint32_t size() const { return rows * columns; }
  // From its first element to just past its last.
  constexpr uint64_t extent() const {
    return uint64_t{rows - 1} * row_step() + uint64_t{columns - 1} * column_step() + 1;
  }
  constexpr MatrixShape Transposed() const { return {columns, rows, stride, !transposed}; }

  bool operator==(const MatrixShape&) const = default;

  uint32_t rows = 1;
  uint32_t columns = 1;
  uint32_t stride = 1;
  bool transposed = false;  // Never in a kOuterAdd.
};

}  // namespace tracejit

#endif  // IR_BASE_MATRIX_SHAPE_H_
