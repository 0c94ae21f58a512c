// Strided views of row-major storage. Reading one is index arithmetic, which fuses with its users.

#ifndef ARRAY_TENSOR_VIEW_H_
#define ARRAY_TENSOR_VIEW_H_

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "ir/base/type.h"
#include "ir/registry/var.h"

namespace tracejit::array {

// Elements in row-major order, apart from any array type.
struct Dense {
  Shape shape;
  ad::Value value;
};

// The contents of a tensor, or of a flat array as a tensor of rank 1. Throws if the tensor's
// storage no longer fits its shape.
Dense DenseOf(const Array& array);
// The reverse. A flat `type` drops the shape.
ArrayRef MakeDense(const ArrayType& type, Dense dense);

// Element (i, j, ...) of a view lies at offset + i * strides[0] + j * strides[1] + ...
struct View {
  static View RowMajor(absl::Span<const int64_t> shape);
  static View ColumnMajor(absl::Span<const int64_t> shape);

  // Whether it holds all of `width` elements, in their own order.
  bool IsIdentity(uint32_t width) const;

  Shape shape;
  Shape strides;
  int64_t offset = 0;
};

// Where the elements of `view` lie, in its row-major order, as UInt32.
Var Positions(BackendId backend, const View& view);

// The elements of `view`, which must lie within `storage`.
ad::Value Read(const ad::Value& storage, const View& view);

// The first `count` lanes of `value`.
ad::Value Head(const ad::Value& value, int64_t count);

// A UInt32 literal; `value` wraps.
Var IndexLiteral(BackendId backend, int64_t value);

// `axis` counted from the front. Throws, naming `call`, if there is no such axis.
size_t NormalizeAxis(absl::string_view call, int64_t axis, size_t rank);

// A shape as three sizes: that of one axis, and the products of those before and after it.
struct AxisSplit {
  AxisSplit(absl::Span<const int64_t> shape, size_t axis);

  uint32_t outer;
  uint32_t length;
  uint32_t inner;
};

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_VIEW_H_
