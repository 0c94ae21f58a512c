#include "array/tensor/reshape.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/tensor/assemble.h"
#include "array/tensor/components.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

View Layout(const ArrayType& type, absl::Span<const int64_t> shape, Order order) {
  const bool rows = order == Order::kRowMajor || (order == Order::kNatural && type.is_tensor());
  return rows ? View::RowMajor(shape) : View::ColumnMajor(shape);
}

// Where `layout` puts the lanes of a leaf, given by its row-major number.
View PlaceOfLeaf(const View& layout, size_t levels, size_t leaf) {
  View place{.shape = Shape(layout.shape.begin() + levels, layout.shape.end()),
             .strides = Shape(layout.strides.begin() + levels, layout.strides.end())};
  auto rest = static_cast<int64_t>(leaf);
  for (size_t level = levels; level-- > 0; rest /= layout.shape[level]) {
    place.offset += rest % layout.shape[level] * layout.strides[level];
  }
  return place;
}

ArrayRef FromFlat(const ArrayType& type, const ad::Value& flat, const Shape& shape, Order order) {
  const ad::Value value = ConvertValue(flat, type);
  const View layout = Layout(type, shape, order);
  if (type.is_tensor()) return MakeTensor(type, shape, Read(value, layout));
  const size_t levels = type.dims().size();
  return FromComponents(type, absl::MakeConstSpan(shape).first(levels),
                        [&](size_t i) { return Read(value, PlaceOfLeaf(layout, levels, i)); });
}

// Replaces a size of -1, and checks that `shape` suits `count` elements.
void FitShape(absl::string_view call, Shape& shape, uint32_t count, bool shrink) {
  const Shape asked = shape;
  auto* const unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) *unknown = 1;
  if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 0; })) {
    Fail(ErrorKind::kRuntime, call, ": the shape ", ShapeText(asked),
         " is not valid. Only one size may be negative, and it must be -1.");
  }
  const uint32_t known = ElementCount(shape);
  const bool ambiguous = unknown != shape.end() && known == 0;
  if (unknown != shape.end() && !ambiguous) *unknown = count / known;
  if (ambiguous || (shrink ? ElementCount(shape) > count : ElementCount(shape) != count)) {
    Fail(ErrorKind::kRuntime, call, ": ", count, " elements do not make the shape ",
         ShapeText(asked), ". Its sizes must multiply to ", shrink ? "at most " : "", count, ".");
  }
}

void CheckLevels(absl::string_view call, const ArrayType& type, const Shape& shape) {
  if (type.is_tensor()) return;
  const auto fits = [](int fixed, int64_t size) { return fixed == kDynamic || fixed == size; };
  if (shape.size() != static_cast<size_t>(type.depth()) ||
      !std::equal(type.dims().begin(), type.dims().end(), shape.begin(), fits)) {
    Fail(ErrorKind::kRuntime, call, ": a ", type.FullName(), " cannot have the shape ",
         ShapeText(shape), ". Name a type that can, such as a tensor, as the first argument.");
  }
}

ArrayRef ShrinkLanes(absl::string_view call, const Array& array, Shape shape) {
  if (shape.size() != 1) {
    CheckLevels(call, array.type(), shape);
    shape = {shape.back()};
  }
  const uint32_t width = Width(array);
  FitShape(call, shape, width, /*shrink=*/true);
  return MapLeaves(array, array.type(), [&](Array& leaf) { return Head(leaf.value, shape[0]); });
}

}  // namespace

ArrayRef Ravel(const Array& array, Order order) {
  const ArrayType& type = array.type();
  if (type.is_flat()) return Coerce(array, type);
  if (type.is_tensor()) {
    if (order != Order::kColumnMajor) return array.entries[0];
    const Shape reversed(array.shape.rbegin(), array.shape.rend());
    return MakeLeaf(type.child(), Read(DenseOf(array).value, View::ColumnMajor(reversed)));
  }
  const Components components = ComponentsOf(array);
  if (components.empty()) return Default(type.flat());
  const View layout = Layout(type, ShapeOf(array), order);
  std::vector<View> places;
  places.reserve(components.size());
  for (size_t i = 0; i < components.size(); ++i) {
    places.push_back(PlaceOfLeaf(layout, type.dims().size(), i));
  }
  return MakeLeaf(type.flat(), Assemble(ElementCount(layout.shape), components, std::move(places)));
}

ArrayRef Unravel(absl::string_view call, const ArrayType& type, const Array& flat, Order order) {
  Shape shape(type.dims().begin(), type.dims().end());
  if (type.is_tensor() || std::count(shape.begin(), shape.end(), kDynamic) != 0) {
    Fail(ErrorKind::kType, call, ": the shape of a ", type.FullName(),
         " does not follow from its number of elements. Use reshape().");
  }
  if (!flat.type().is_flat() || flat.type().backend() != type.backend()) {
    Fail(ErrorKind::kType, call, ": expected a flat array such as ", type.flat().FullName(),
         ", but got ", flat.type().FullName(), ".");
  }
  if (type.leaf().is_flat()) shape.push_back(-1);
  FitShape(call, shape, flat.value.width(), /*shrink=*/false);
  return FromFlat(type, flat.value, shape, order);
}

ArrayRef Reshape(absl::string_view call, const ArrayType& type, const Array& array, Shape shape,
                 Order order, bool shrink) {
  if (shrink && type == array.type() && type.is_nested()) {
    if (type.leaf().is_number()) return Copy(array);
    if (shape.size() <= 1 || shape[0] == static_cast<int64_t>(array.size())) {
      return ShrinkLanes(call, array, std::move(shape));
    }
  }
  const ad::Value flat = Ravel(array, order)->value;
  FitShape(call, shape, flat.width(), shrink);
  CheckLevels(call, type, shape);
  // The order applies to a tensor that is made only if a tensor was taken apart.
  if (type.is_tensor() && !array.type().is_tensor()) order = Order::kRowMajor;
  return FromFlat(type, flat, shape, order);
}

Dense Permute(absl::string_view call, const Dense& dense, absl::Span<const int64_t> axes) {
  const View source = View::RowMajor(dense.shape);
  const size_t rank = dense.shape.size();
  View view;
  uint64_t seen = 0;
  for (const int64_t axis : axes) {
    const size_t from = NormalizeAxis(call, axis, rank);
    seen |= uint64_t{1} << from;
    view.shape.push_back(source.shape[from]);
    view.strides.push_back(source.strides[from]);
  }
  if (axes.size() != rank || seen != (uint64_t{1} << rank) - 1) {
    Fail(ErrorKind::kRuntime, call, ": ", ShapeText(axes), " does not name each of the tensor's ",
         rank, " axes once.");
  }
  return {view.shape, Read(dense.value, view)};
}

ArrayRef ReverseAxes(const Array& tensor) {
  const Dense dense = DenseOf(tensor);
  const View view = View::ColumnMajor(Shape(dense.shape.rbegin(), dense.shape.rend()));
  return MakeTensor(tensor.type(), view.shape, Read(dense.value, view));
}

Dense Replicate(absl::string_view call, const Dense& dense, int64_t axis, int64_t tiles,
                int64_t repeats) {
  const size_t along = NormalizeAxis(call, axis, dense.shape.size());
  const AxisSplit split(dense.shape, along);
  Shape shape = dense.shape;
  shape[along] = ElementCount({tiles, shape[along], repeats});
  const View view{.shape = {split.outer, tiles, split.length, repeats, split.inner},
                  .strides = {int64_t{split.length} * split.inner, 0, split.inner, 0, 1}};
  return {std::move(shape), Read(dense.value, view)};
}

}  // namespace tracejit::array
