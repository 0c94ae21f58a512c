#include "array/linalg/operands.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/tensor/assemble.h"
#include "array/tensor/broadcast.h"
#include "array/tensor/components.h"
#include "array/tensor/view.h"
#include "ir/base/error.h"
#include "ir/base/type.h"

namespace tracejit::array::linalg {
namespace {

using ad::Value;

Value Working(const Value& value, const ArrayType& flat) {
  const bool is_half = flat.element() == Type::kFloat16;
  return ConvertValue(value, is_half ? flat.WithElement(Type::kFloat32) : flat);
}

bool FitsInLanes(int64_t size) { return size >= 1 && size <= kLargestInLanes; }

Matrices MatricesOfNested(const Array& array, const Layout& layout, const ArrayType& flat) {
  std::vector<Value> values;
  for (const Value& entry : ComponentsOf(array)) values.push_back(Working(entry, flat));
  return {layout, std::move(values)};
}

// A tensor as a batch of matrices. One of rank 1 is a column.
struct Stack {
  Stack(const Array& tensor, const ArrayType& flat) {
    Dense dense = DenseOf(tensor);
    value = Working(dense.value, flat);
    batch = std::move(dense.shape);
    if (batch.size() > 1) columns = Pop();
    rows = Pop();
  }

  int64_t Pop() {
    const int64_t size = batch.back();
    batch.pop_back();
    return size;
  }

  // The first entry of each matrix, or with `whole` all its entries.
  View Broadcast(Shape to, bool whole) const {
    Shape from = batch;
    from.push_back(rows * columns);
    to.push_back(rows * columns);
    View view = BroadcastView(from, to);
    if (!whole) view.shape.back() = 1;
    return view;
  }

  Matrices Packed(const Shape& common) const {
    return {{rows, columns, ElementCount(common)}, {Read(value, Broadcast(common, true))}};
  }

  Matrices InLanes(const Shape& common) const {
    View view = Broadcast(ElementCount(batch) == 1 ? batch : common, false);
    std::vector<Value> entries;
    for (; view.offset < rows * columns; ++view.offset) entries.push_back(Read(value, view));
    return {{rows, columns}, std::move(entries)};
  }

  // One matrix with the columns of all.
  Matrices Folded() const {
    const int64_t count = ElementCount(batch);
    return {{rows, count * columns, 1},
            {Read(value, {{rows, count, columns}, {columns, rows * columns, 1}})}};
  }

  Value value;
  Shape batch;
  int64_t rows = 1;
  int64_t columns = 1;
};

}  // namespace

Operands::Operands(absl::string_view call, Needs needs, const Array& a, const Array* b)
    : flat_(&a.type().flat()), kind_(a.type().kind()) {
  if (b != nullptr) flat_ = &Promote(call, *flat_, b->type().flat());
  if (!IsFloat(flat_->element())) flat_ = &flat_->WithElement(Type::kFloat32);
  if (a.type().is_tensor()) {
    ReadTensors(call, needs, a, b);
  } else {
    ReadNested(call, a, b);
  }
}

void Operands::ReadNested(absl::string_view call, const Array& a, const Array* b) {
  const Shape levels = LevelsOf(a);
  if (levels.size() != 2 || levels[0] != levels[1] || !FitsInLanes(levels[0])) {
    Fail(ErrorKind::kType, call, ": needs a tensor, or a square matrix of up to ", kLargestInLanes,
         " rows, not a ", a.type().name(), ".");
  }
  const int64_t size = levels[0];
  a_ = MatricesOfNested(a, {size, size}, *flat_);
  if (b == nullptr) return;
  const Shape sides = LevelsOf(*b);
  b_is_vector_ = sides == Shape{size} && b->type().kind() == Kind::kVector;
  if (!b_is_vector_ && sides != levels) {
    Fail(ErrorKind::kType, call, ": the right side of a ", a.type().name(),
         " must be a vector or a matrix of ", size, " rows, not a ", b->type().name(), ".");
  }
  b_ = MatricesOfNested(*b, {size, b_is_vector_ ? 1 : size}, *flat_);
}

void Operands::ReadTensors(absl::string_view call, Needs needs, const Array& a, const Array* b) {
  const size_t rank = a.shape.size();
  if (rank < 2 || (needs == Needs::kSquare && a.shape[rank - 1] != a.shape[rank - 2])) {
    Fail(ErrorKind::kValue, call, ": needs a ", needs == Needs::kSquare ? "square " : "",
         "matrix in the last two axes, but the shape is ", ShapeText(a.shape), ".");
  }
  const Stack left(a, *flat_);
  batch_ = left.batch;
  std::optional<Stack> right;
  if (b != nullptr) {
    if (!b->type().is_tensor() && !b->type().is_flat()) {
      Fail(ErrorKind::kType, call,
           ": the right side of a tensor must be a tensor or a flat array, ", "not a ",
           b->type().name(), ".");
    }
    const Shape shape = DenseOf(*b).shape;
    b_is_vector_ = shape.size() == 1;
    if (shape.empty() || shape[shape.size() - (b_is_vector_ ? 1 : 2)] != left.rows) {
      Fail(ErrorKind::kValue, call, ": a right side of shape ", ShapeText(shape),
           " does not suit matrices of shape ", ShapeText(a.shape), ". It must be (", left.rows,
           ",) or (..., ", left.rows, ", k), so a batch of vectors needs a last axis of size 1.");
    }
    right.emplace(*b, *flat_);
    batch_ = BroadcastShapes(call, left.batch, right->batch);
  }

  const uint32_t count = ElementCount(batch_);
  if (count != 0 && left.rows == left.columns && FitsInLanes(left.rows) &&
      (!right || FitsInLanes(right->columns))) {
    a_ = left.InLanes(batch_);
    if (right) b_ = right->InLanes(batch_);
  } else if (right && count > 1 && ElementCount(left.batch) == 1) {
    folded_columns_ = right->columns;
    a_ = left.Packed(left.batch);
    b_ = right->Folded();
  } else {
    a_ = left.Packed(batch_);
    if (right) b_ = right->Packed(batch_);
  }
}

ArrayRef Operands::Result(const Matrices& result, absl::Span<const int64_t> axes, Kind kind) const {
  const ArrayType& flat = IsFloat(result.type()) ? *flat_ : flat_->WithElement(result.type());
  const auto value = [&](size_t i) {
    return ad::Cast(result.Filled(static_cast<int64_t>(i)), flat.element());
  };
  if (kind_ != Kind::kTensor) {
    const absl::InlinedVector<int, 2> dims(axes.begin(), axes.end());
    const ArrayType& leaf = flat.is_jit() ? flat : ArrayType::Number(flat.element());
    return FromComponents(axes.empty() ? leaf : flat.WithShape(kind, dims), axes, value);
  }
  Shape shape = batch_;
  shape.insert(shape.end(), axes.begin(), axes.end());
  const int64_t count = ElementCount(batch_);
  const int64_t size = ElementCount(axes);
  if (result.is_packed()) {
    const View all = {{count, size}, {result.layout().batch == count ? size : 0, 1}};
    return MakeTensor(flat.tensor(), shape, Read(value(0), all));
  }
  std::vector<Value> entries;
  std::vector<View> places;
  for (int64_t i = 0; i < size; ++i) {
    entries.push_back(value(i));
    places.push_back({{count}, {size}, i});
  }
  return MakeTensor(flat.tensor(), shape,
                    Assemble(ElementCount(shape), entries, std::move(places)));
}

Matrices Operands::Unfolded(const Matrices& result) const {
  if (!folded_columns_) return result;
  const int64_t count = ElementCount(batch_);
  const int64_t columns = *folded_columns_;
  return {
      {result.rows(), columns, count},
      {Read(result.Filled(0), {{count, result.rows(), columns}, {columns, count * columns, 1}})}};
}

ArrayRef Operands::Matrix(const Matrices& result) const {
  return Result(result, {result.rows(), result.columns()}, kind_);
}

ArrayRef Operands::Vector(const Matrices& column) const {
  return Result(column, {column.rows()}, Kind::kVector);
}

ArrayRef Operands::Number(const Matrices& result) const { return Result(result, {}, Kind::kFlat); }

ArrayRef Operands::Solution(const Matrices& result) const {
  return b_is_vector_ ? Vector(Unfolded(result)) : Matrix(Unfolded(result));
}

ArrayRef Operands::ForEachSide(const Matrices& row) const {
  return Vector(Transposed(Unfolded(row)));
}

}  // namespace tracejit::array::linalg
