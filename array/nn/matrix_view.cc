#include "array/nn/matrix_view.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ad/function/product.h"
#include "array/core/layout.h"
#include "array/tensor/view.h"
#include "ir/base/error.h"
#include "ir/base/matrix_shape.h"

namespace tracejit::array {
namespace {

void Check(const MatrixView& view) {
  const ArrayType& type = view.buffer->type();
  if (!type.is_flat() || !type.is_jit()) {
    Fail(ErrorKind::kType,
         "tracejit: the buffer of a view must be a flat array such as "
         "tracejit.llvm.Float, not a ",
         type.FullName(), ".");
  }
  const int64_t width = view.buffer->value.width();
  const auto fits = [&](int64_t value, int64_t least) { return value >= least && value <= width; };
  if (!fits(view.offset, 0) || !fits(view.rows, 1) || !fits(view.columns, 1) || view.stride < 0 ||
      view.offset + view.columns > width ||
      (view.rows > 1 && view.stride > (width - view.offset - view.columns) / (view.rows - 1))) {
    Fail(ErrorKind::kRuntime, "tracejit: a view of ", view.rows, " x ", view.columns,
         " elements at offset ", view.offset, " with stride ", view.stride,
         " does not fit into its buffer of ", width, ". Take the view again.");
  }
}

View StoredRows(const MatrixView& view) {
  return {.shape = {view.rows, view.columns}, .strides = {view.stride, 1}, .offset = view.offset};
}

// `role` names the view in messages.
ad::SlotMatrix OperandOf(const char* role, const MatrixView& view, const ArrayType& element) {
  Check(view);
  const ArrayType& type = view.buffer->type();
  if (type.element() != element.element() || type.backend() != element.backend()) {
    Fail(ErrorKind::kRuntime, "tracejit: the ", role, " holds ", type.FullName(),
         " and the vector ", element.FullName(), ". Convert one of them, as nn.cast() does.");
  }
  const int64_t stride = view.rows == 1 ? view.columns : view.stride;
  if (std::max(view.rows, view.columns) > MatrixShape::kLongestSide ||
      stride > MatrixShape::kLargestStride) {
    Fail(ErrorKind::kRuntime, "tracejit: the ", role, " has ", view.rows, " x ", view.columns,
         " elements and the stride ", stride, ", but the limits are ", MatrixShape::kLongestSide,
         " for a side and ", MatrixShape::kLargestStride,
         " for the stride. Pack a slice of it, or use tensors.");
  }
  const MatrixShape shape = {static_cast<uint32_t>(view.rows), static_cast<uint32_t>(view.columns),
                             static_cast<uint32_t>(stride)};
  return {view.buffer.get(), static_cast<uint32_t>(view.offset),
          view.transposed ? shape.Transposed() : shape};
}

}  // namespace

ArrayRef ToTensor(const MatrixView& view) {
  Check(view);
  View elements = StoredRows(view);
  if (view.transposed) {
    std::ranges::reverse(elements.shape);
    std::ranges::reverse(elements.strides);
  }
  return MakeTensor(view.buffer->type().tensor(), elements.shape,
                    Read(view.buffer->value, elements));
}

ArrayRef Pack(absl::Span<const MatrixView> views) {
  if (views.empty()) Fail(ErrorKind::kRuntime, "tracejit: there is nothing to pack.");
  const ArrayType* type = &views[0].buffer->type();
  std::vector<ad::Value> parts;
  for (const MatrixView& view : views) {
    Check(view);
    const ArrayType& own = view.buffer->type();
    if (own.element() != type->element() || own.backend() != type->backend()) {
      Fail(ErrorKind::kType, "tracejit: one buffer cannot hold both ", type->FullName(), " and ",
           own.FullName(), ". Convert them to one type, or pack them apart.");
    }
    if (own.differentiable()) type = &own;
    parts.push_back(Read(view.buffer->value, StoredRows(view)));
  }
  return MakeLeaf(*type, JoinValues(*type, parts));
}

ArrayRef MatVec(const MatrixView& matrix, const Array& x, const MatrixView* bias) {
  const ArrayType& type = x.type();
  if (type.dims().size() != 1 || type.dims()[0] != kDynamic || !IsFloat(type.element())) {
    Fail(ErrorKind::kType, "tracejit: needs a vector of floats, not a ", type.FullName(), ".");
  }
  const ad::SlotMatrix weights = OperandOf("matrix", matrix, type.child());
  if (weights.shape.columns != x.size()) {
    Fail(ErrorKind::kRuntime, "tracejit: a matrix of ", weights.shape.rows, " x ",
         weights.shape.columns, " needs a vector of ", weights.shape.columns, " elements, not ",
         x.size(), ".");
  }
  std::optional<ad::SlotMatrix> column;
  if (bias != nullptr) {
    column = OperandOf("bias", *bias, type.child());
    if (column->shape.rows != weights.shape.rows || column->shape.columns != 1) {
      Fail(ErrorKind::kRuntime, "tracejit: the bias must be a column of ", weights.shape.rows,
           " elements, not ", column->shape.rows, " x ", column->shape.columns, ".");
    }
  }

  std::vector<ad::Value> elements;
  elements.reserve(x.size());
  for (const ArrayRef& entry : x.entries) elements.push_back(entry->value);
  elements = ad::MatVec(weights, elements, column ? &*column : nullptr);
  const bool differentiable = type.differentiable() || weights.slot->differentiable ||
                              (column && column->slot->differentiable);
  const ArrayType& result = type.WithBackend(type.backend(), differentiable);
  return Generate(result, elements.size(),
                  [&](size_t i) { return MakeLeaf(result.child(), std::move(elements[i])); });
}

}  // namespace tracejit::array
