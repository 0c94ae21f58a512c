#include "array/tensor/index.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "ad/function/access.h"
#include "ad/function/region.h"
#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "array/tensor/broadcast.h"
#include "array/tensor/scan.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"

namespace tracejit::array {
namespace {

// An array of positions along one axis of the source.
struct ArrayIndex {
  Dense positions;
  int64_t size;
  int64_t stride;
};

// Walks a key along the axes of a shape.
class Selection {
 public:
  Selection(absl::string_view call, absl::Span<const int64_t> shape, Key key)
      : call_(call), source_(View::RowMajor(shape)), spare_(SpareAxes(key)) {
    for (const Subscript& subscript : key) {
      std::visit([this](const auto& entry) { Add(entry); }, subscript);
    }
    while (axis_ < shape.size()) Add(Slice());
    if (!arrays_.empty()) InsertArrayAxes();
    count_ = ElementCount(view_.shape);
  }

  // The result's shape, and its positions without what the arrays add.
  const View& view() const { return view_; }
  uint32_t count() const { return count_; }
  bool has_arrays() const { return !arrays_.empty(); }

  // The positions. It removes the lanes that are out of range from `mask`.
  Var Locate(Access access, Var& mask) const {
    const BackendId backend = mask.backend();
    Var positions = Positions(backend, view_);
    for (const ArrayIndex& array : arrays_) {
      Shape padded = array.positions.shape;
      padded.insert(padded.end(), axes_after_arrays_, 1);
      const ad::Value spread = Read(array.positions.value, BroadcastView(padded, view_.shape));
      const Var index = trace::ToIndex(CountFromFront(spread, array.size).var());
      mask = trace::CheckRange(access, index, static_cast<uint32_t>(array.size), mask,
                               trace::Caller::kSubscript);
      positions = trace::Apply(Op::kAdd, positions,
                               trace::Apply(Op::kMul, index, IndexLiteral(backend, array.stride)));
    }
    return positions;
  }

 private:
  static ad::Value CountFromFront(ad::Value index, int64_t size) {
    if (!IsSignedInt(index.type())) return index;
    if (index.type() != Type::kInt32 || size > std::numeric_limits<int32_t>::max()) {
      index = ad::Cast(index, Type::kInt64);
    }
    return ad::Select(index < 0, index + static_cast<double>(size), index);
  }

  // How many axes the key leaves to an ellipsis.
  size_t SpareAxes(Key key) const {
    size_t named = 0;
    size_t ellipses = 0;
    for (const Subscript& subscript : key) {
      const auto* array = std::get_if<Dense>(&subscript);
      if (std::holds_alternative<Ellipsis>(subscript)) {
        ++ellipses;
      } else if (array != nullptr && array->value.type() == Type::kBool) {
        named += array->shape.size();
      } else if (!std::holds_alternative<NewAxis>(subscript)) {
        ++named;
      }
    }
    if (ellipses > 1) Fail(ErrorKind::kIndex, call_, ": an index may hold only one `...`.");
    if (named > source_.shape.size()) {
      Fail(ErrorKind::kIndex, call_, ": ", named, " indices are too many for the shape ",
           ShapeText(source_.shape), ".");
    }
    return source_.shape.size() - named;
  }

  void Add(int64_t index) {
    const int64_t size = source_.shape[axis_];
    if (index < -size || index >= size) {
      Fail(ErrorKind::kIndex, call_, ": index ", index, " is out of range for axis ", axis_,
           ", which has size ", size, ".");
    }
    view_.offset += (index < 0 ? index + size : index) * source_.strides[axis_++];
    NoteArrayPlace();
  }

  void Add(const Slice& slice) {
    const int64_t size = source_.shape[axis_];
    const int64_t stride = source_.strides[axis_++];
    const int64_t lowest = slice.step < 0 ? -1 : 0;
    const auto clip = [&](int64_t end) {
      return std::clamp(end < 0 ? end + size : end, lowest, size + lowest);
    };
    const int64_t start = clip(slice.start);
    const int64_t distance = slice.step < 0 ? start - clip(slice.stop) : clip(slice.stop) - start;
    const int64_t step = std::clamp(slice.step, -size - 1, size + 1);
    const int64_t count = distance > 0 ? ((distance - 1) / std::abs(step)) + 1 : 0;
    if (count != 0) view_.offset += start * stride;
    AddAxis(count, count > 1 ? step * stride : 0);
  }

  void Add(NewAxis /*unused*/) { AddAxis(1, 0); }

  void Add(Ellipsis /*unused*/) {
    interrupted_ = true;
    for (size_t i = 0; i < spare_; ++i) Add(Slice());
  }

  void Add(const Dense& array) {
    NoteArrayPlace();
    if (array.value.type() != Type::kBool) {
      arrays_.push_back({array, source_.shape[axis_], source_.strides[axis_]});
      ++axis_;
      return;
    }
    // The axes under a mask are contiguous, so they act as one.
    const auto covered = absl::MakeConstSpan(source_.shape).subspan(axis_, array.shape.size());
    if (covered != absl::MakeConstSpan(array.shape)) {
      Fail(ErrorKind::kIndex, call_, ": a mask of shape ", ShapeText(array.shape),
           " cannot select from axes of shape ", ShapeText(covered), ". They must be equal.");
    }
    axis_ += covered.size();
    const Var positions = Compress(array.value.var());
    arrays_.push_back({{{positions.width()}, positions},
                       array.value.width(),
                       covered.empty() ? 0 : source_.strides[axis_ - 1]});
  }

  void AddAxis(int64_t size, int64_t stride) {
    view_.shape.push_back(size);
    view_.strides.push_back(stride);
    interrupted_ = true;
  }

  // The axes of arrays replace those that they index if all arrays and integers are neighbours in
  // the key, and otherwise come first.
  void NoteArrayPlace() {
    if (!array_place_) {
      array_place_ = view_.shape.size();
    } else if (interrupted_) {
      array_place_ = 0;
    }
    interrupted_ = false;
  }

  void InsertArrayAxes() {
    Shape common;
    for (const ArrayIndex& array : arrays_) {
      common = BroadcastShapes(call_, common, array.positions.shape);
    }
    const size_t place = array_place_.value_or(0);
    axes_after_arrays_ = view_.shape.size() - place;
    view_.shape.insert(view_.shape.begin() + place, common.begin(), common.end());
    view_.strides.insert(view_.strides.begin() + place, common.size(), 0);
  }

  absl::string_view call_;
  View source_;
  size_t spare_;
  size_t axis_ = 0;  // The next one of the source.
  View view_;
  uint32_t count_ = 0;
  std::vector<ArrayIndex> arrays_;
  std::optional<size_t> array_place_;
  bool interrupted_ = false;
  size_t axes_after_arrays_ = 0;
};

Array& StorageOf(Array& array) { return array.type().is_tensor() ? array.storage() : array; }

bool InControlFlow() { return trace_state.scope != nullptr || trace_state.mask != nullptr; }

ad::Value ReadSelection(const Selection& selection, Array& storage, bool flat) {
  if (!selection.has_arrays()) return Read(storage.value, selection.view());
  Var mask = trace::True(storage.type().backend());
  // In a loop or a branch, an array of indices is a gather by the running lanes. A tensor's shape
  // is fixed, so it can follow them only if it has one element for each.
  const uint32_t running = trace_state.mask != nullptr ? trace_state.mask->width() : 1;
  const bool by_lanes = InControlFlow() && (flat || running == 1 || running == selection.count());
  if (by_lanes) mask = trace::RunningLanes(mask);
  const Var positions = selection.Locate(Access::kGather, mask);
  return by_lanes ? ad::Gather(storage, positions, mask)
                  : ad::GatherUnchecked(storage.value, positions, mask);
}

}  // namespace

Dense SelectedPositions(absl::string_view call, BackendId backend, absl::Span<const int64_t> shape,
                        Key key) {
  const Selection selection(call, shape, key);
  Var mask = trace::True(backend);
  const Var positions = selection.Locate(Access::kGather, mask);
  // Depending on the mask makes a bad index raise when the positions are read.
  return {selection.view().shape,
          trace::Apply(Op::kSelect, mask, positions, IndexLiteral(backend, -1))};
}

ArrayRef GetItems(absl::string_view call, Array& array, Key key) {
  const Selection selection(call, DenseOf(array).shape, key);
  const Shape& shape = selection.view().shape;
  const bool flat = array.type().is_flat() && shape.size() == 1;
  return MakeDense(flat ? array.type() : array.type().tensor(),
                   {shape, ReadSelection(selection, StorageOf(array), flat)});
}

void SetItems(absl::string_view call, Array& array, Key key, const Dense& value) {
  const Selection selection(call, DenseOf(array).shape, key);
  ad::Value elements = value.value;
  if (elements.width() != 1 && value.shape != Shape{selection.count()}) {
    elements = Read(elements, BroadcastView(value.shape, selection.view().shape));
  }
  if (selection.count() == 0) return;
  Array& storage = StorageOf(array);
  if (!selection.has_arrays() && !InControlFlow() &&
      selection.view().IsIdentity(storage.value.width())) {
    ad::Rebind(storage, ad::Broadcast(elements, selection.count()));
    return;
  }
  Var mask = trace::RunningLanes(trace::True(storage.type().backend()));
  const Var positions = selection.Locate(Access::kScatter, mask);
  ad::Scatter(ReduceOp::kNone, storage, elements, positions, mask);
}

}  // namespace tracejit::array
