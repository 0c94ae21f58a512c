#include "array/tensor/view.h"

#include <algorithm>
#include <utility>

#include "ad/rules/memory.h"
#include "ad/rules/reduce.h"
#include "ad/tape/ops.h"
#include "ad/tape/rule.h"
#include "array/core/layout.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/trace/builder.h"
#include "ir/trace/formula_cache.h"
#include "ir/trace/stencil.h"

namespace tracejit::array {
namespace {

// The same elements with the fewest axes, each of which costs a division. `view` is not empty.
View Collapse(const View& view) {
  View result{.offset = view.offset};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t size = view.shape[axis];
    const int64_t stride = view.strides[axis];
    if (size == 1) continue;
    if (!result.shape.empty() && result.strides.back() == size * stride) {
      result.shape.back() *= size;
      result.strides.back() = stride;
    } else {
      result.shape.push_back(size);
      result.strides.push_back(stride);
    }
  }
  return result;
}

View WithoutRepeats(View view) {
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
  }
  return view;
}

// The elements of a collapsed view, read once and then spread along each axis that repeats them.
// The transpose of that is an axis sum for each, where a gather's would be a scatter-add.
ad::Value ReadAndSpread(const ad::Value& storage, const View& view) {
  View distinct = WithoutRepeats(view);
  ad::Value value = Read(storage, distinct);
  const bool has_many_sums = std::ranges::count(view.strides, 0) > 1;
  if (has_many_sums && value.type() == Type::kFloat16) value = ad::Cast(value, Type::kFloat32);
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] != 0) continue;
    distinct.shape[axis] = view.shape[axis];
    const AxisSplit split(distinct.shape, axis);
    value = ad::Spread({.outer = split.outer, .length = split.length, .inner = split.inner}, value);
  }
  return ad::Cast(value, storage.type());
}

}  // namespace

Dense DenseOf(const Array& array) {
  if (!array.type().is_tensor()) return {{array.value.width()}, array.value};
  CheckStorage(array);
  return {array.shape, array.storage().value};
}

ArrayRef MakeDense(const ArrayType& type, Dense dense) {
  if (!type.is_tensor()) return MakeLeaf(type, std::move(dense.value));
  return MakeTensor(type, std::move(dense.shape), std::move(dense.value));
}

View View::RowMajor(absl::Span<const int64_t> shape) {
  ElementCount(shape);  // Throws before a stride could overflow.
  View view{.shape = Shape(shape.begin(), shape.end()), .strides = Shape(shape.size(), 1)};
  for (size_t axis = shape.size(); axis > 1; --axis) {
    view.strides[axis - 2] = view.strides[axis - 1] * shape[axis - 1];
  }
  return view;
}

View View::ColumnMajor(absl::Span<const int64_t> shape) {
  View view = RowMajor(Shape(shape.rbegin(), shape.rend()));
  std::reverse(view.shape.begin(), view.shape.end());
  std::reverse(view.strides.begin(), view.strides.end());
  return view;
}

bool View::IsIdentity(uint32_t width) const {
  if (ElementCount(shape) != width) return false;
  if (width == 0) return true;
  const View simple = Collapse(*this);
  return offset == 0 && (simple.shape.empty() || simple.strides == Shape{1});
}

Var IndexLiteral(BackendId backend, int64_t value) {
  return trace::Literal(backend, Type::kUInt32, static_cast<uint32_t>(value));
}

Var Positions(BackendId backend, const View& view) {
  const uint32_t count = ElementCount(view.shape);
  if (count == 0) return trace::Literal(backend, Type::kUInt32, 0, 0);
  trace::FormulaKey key(view.shape.begin(), view.shape.end());
  key.insert(key.end(), view.strides.begin(), view.strides.end());
  key.push_back(view.offset);
  const auto trace = [&]() -> trace::Formulas {
    const View simple = Collapse(view);
    return {trace::AffineIndex(trace::Lanes(backend, count), View::RowMajor(simple.shape).strides,
                               simple.strides, view.offset)};
  };
  return std::move(
      trace::FindOrTrace(trace::FormulaKind::kView, backend, std::move(key), trace)[0]);
}

ad::Value Read(const ad::Value& storage, const View& view) {
  if (view.IsIdentity(storage.width())) return storage;
  if (storage.width() == 1) return ad::Broadcast(storage, ElementCount(view.shape));
  const auto gather = [&](const ad::Value& source) {
    return ad::GatherUnchecked(source, Positions(storage.backend(), view));
  };
  if (!ad::NeedsRecording({storage}) || trace_state.scope != nullptr ||
      std::ranges::count(view.strides, 0) == 0 || ElementCount(view.shape) == 0) {
    return gather(storage);
  }
  const View simple = Collapse(view);
  const auto repeats = std::ranges::count(simple.strides, 0);
  if (repeats == 0) return gather(storage);
  const ad::Value spread = ReadAndSpread(storage, simple);
  // Unless it only repeats the storage along one axis, that is a gather of a gather.
  return repeats == 1 && WithoutRepeats(simple).IsIdentity(storage.width())
             ? spread
             : ad::ReplaceGrad(gather(storage.var()), spread);
}

ad::Value Head(const ad::Value& value, int64_t count) {
  return Read(value, View::RowMajor({count}));
}

size_t NormalizeAxis(absl::string_view call, int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    Fail(ErrorKind::kRuntime, call, ": there is no axis ", axis, " among ", rank,
         ". Axes count from 0, or back from -1.");
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

AxisSplit::AxisSplit(absl::Span<const int64_t> shape, size_t axis)
    : outer(ElementCount(shape.first(axis))),
      length(ElementCount(shape.subspan(axis, 1))),
      inner(ElementCount(shape.subspan(axis + 1))) {}

}  // namespace tracejit::array
