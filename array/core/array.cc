#include "array/core/array.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ad/function/region.h"
#include "backends/registry.h"
#include "backends/runtime/budget.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

void CopyLayout(ad::Slot& target, const ad::Slot& source) {
  static_cast<Array&>(target).entries = static_cast<const Array&>(source).entries;
  static_cast<Array&>(target).shape = static_cast<const Array&>(source).shape;
}

// Tells the innermost region that the sizes of `array` may change, or the width of its storage.
void NoteLayout(Array& array) {
  ad::Region* region = ad::Region::Current();
  if (region == nullptr || !region->IsOlder(array)) return;
  const ArrayRef before = MakeRef<Array>(array.type(), ad::Value());
  CopyLayout(*before, array);
  region->AddLayout({Ref<ad::Slot>(&array), Ref<ad::Slot>(before.get()), &CopyLayout});
}

// `source` is a private copy, so its slots may be taken.
void Adopt(Array& target, Array& source) {
  if (target.type().is_leaf()) {
    ad::Rebind(target, std::move(source.value));
    return;
  }
  if (target.type().is_tensor() || target.size() != source.size()) NoteLayout(target);
  const size_t shared = std::min(target.size(), source.size());
  for (size_t i = 0; i < shared; ++i) Adopt(target[i], source[i]);
  target.entries.resize(source.size());
  for (size_t i = shared; i < source.size(); ++i) target.entries[i] = source.entries[i];
  target.shape = source.shape;
}

// Merges the sizes of `array` into `shape`, from `level` on. A size of 1 gives way to any other.
bool MergeShape(const Array& array, size_t level, Shape& shape) {
  const ArrayType& type = array.type();
  if (type.is_number()) return true;
  const auto size = static_cast<int64_t>(type.is_flat() ? array.value.width() : array.size());
  if (level == shape.size()) shape.push_back(size);
  if (shape[level] == 1) shape[level] = size;
  if (size != 1 && size != shape[level]) return false;
  return std::ranges::all_of(
      array.entries, [&](const ArrayRef& entry) { return MergeShape(*entry, level + 1, shape); });
}

[[noreturn]] void FailRagged(const Array& array) {
  Shape widths;
  ForEachLeaf(array, [&](const Array& leaf) { widths.push_back(leaf.value.width()); });
  Fail(ErrorKind::kRuntime, "tracejit: this ", array.type().name(),
       " is ragged: its entries have the sizes ", ShapeText(widths),
       ". Sizes must be equal, or 1.");
}

}  // namespace

ArrayRef MakeLeaf(const ArrayType& type, ad::Value value) {
  if (type.backend() == BackendId::kCuda) GetBackend(BackendId::kCuda);
  if (value.tape() != nullptr && !type.differentiable()) value = value.var();
  runtime::EnforceBudget(value.var());
  return MakeRef<Array>(type, std::move(value));
}

ArrayRef MakeNested(const ArrayType& type, Entries entries) {
  ArrayRef array = MakeRef<Array>(type, ad::Value());
  array->entries = std::move(entries);
  return array;
}

ArrayRef MakeTensor(const ArrayType& type, Shape shape, ArrayRef storage) {
  if (ElementCount(shape) != storage->value.width()) {
    Fail(ErrorKind::kRuntime, "tracejit: a tensor of shape ", ShapeText(shape), " needs ",
         ElementCount(shape), " elements, but its storage has ", storage->value.width(), ".");
  }
  ArrayRef array = MakeRef<Array>(type, ad::Value());
  array->entries.push_back(std::move(storage));
  array->shape = std::move(shape);
  return array;
}

ArrayRef MakeTensor(const ArrayType& type, Shape shape, ad::Value value) {
  return MakeTensor(type, std::move(shape), MakeLeaf(type.child(), std::move(value)));
}

ArrayRef Generate(const ArrayType& type, size_t size, absl::FunctionRef<ArrayRef(size_t)> entry) {
  ArrayRef array = MakeRef<Array>(type, ad::Value());
  array->entries.reserve(size);
  for (size_t i = 0; i < size; ++i) array->entries.push_back(entry(i));
  return array;
}

ArrayRef Copy(const Array& array) {
  ArrayRef copy = MakeRef<Array>(array.type(), array.value);
  for (const ArrayRef& entry : array.entries) copy->entries.push_back(Copy(*entry));
  copy->shape = array.shape;
  return copy;
}

void Assign(Array& target, const Array& source) {
  if (target.type() != source.type()) {
    FailInternal("assigning a ", source.type().FullName(), " to a ", target.type().FullName());
  }
  if (target.type().is_leaf()) {
    ad::Rebind(target, source.value);
  } else {
    Adopt(target, *Copy(source));
  }
}

void ForEachLeaf(Array& array, absl::FunctionRef<void(Array&)> visit) {
  if (array.type().is_leaf()) return visit(array);
  // By index and with a reference held, since `visit` may let other threads resize the array.
  for (size_t i = 0; i < array.size(); ++i) ForEachLeaf(*ArrayRef(array.entries[i]), visit);
}

void ForEachLeaf(const Array& array, absl::FunctionRef<void(const Array&)> visit) {
  ForEachLeaf(const_cast<Array&>(array), [&](Array& leaf) { visit(leaf); });
}

ArrayRef MapLeaves(const Array& array, const ArrayType& type,
                   absl::FunctionRef<ad::Value(Array&)> map) {
  if (type.is_leaf()) return MakeLeaf(type, map(const_cast<Array&>(array)));
  ArrayRef result = MakeRef<Array>(type, ad::Value());
  result->shape = array.shape;
  for (size_t i = 0; i < array.size(); ++i) {
    result->entries.push_back(MapLeaves(*ArrayRef(array.entries[i]), type.child(), map));
  }
  return result;
}

size_t Length(const Array& array) {
  const ArrayType& type = array.type();
  if (type.is_flat()) return array.value.width();
  if (type.is_nested()) return array.size();
  if (array.shape.empty()) Fail(ErrorKind::kType, "tracejit: a single value has no length.");
  return array.shape[0];
}

bool TryShapeOf(const Array& array, Shape& shape) {
  const ArrayType& type = array.type();
  shape = array.shape;
  if (type.is_tensor()) return true;
  if (!MergeShape(array, 0, shape)) return false;
  // Levels below an empty one have only their type to go by.
  for (size_t level = shape.size(); level < static_cast<size_t>(type.depth()); ++level) {
    shape.push_back(level < type.dims().size() ? std::max(type.dims()[level], 0) : 0);
  }
  return true;
}

Shape ShapeOf(const Array& array) {
  Shape shape;
  if (!TryShapeOf(array, shape)) FailRagged(array);
  return shape;
}

uint32_t Width(const Array& array) {
  uint32_t width = 1;
  ForEachLeaf(array, [&](const Array& leaf) {
    if (width == 1) width = leaf.value.width();
    if (leaf.value.width() != 1 && leaf.value.width() != width) FailRagged(array);
  });
  return width;
}

uint32_t ElementCount(absl::Span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    Fail(ErrorKind::kValue, "tracejit: a tensor can have at most ", kMaxRank, " axes, not ",
         shape.size(), ".");
  }
  // Empty axes count as 1 here, so that the strides of an empty tensor cannot overflow either.
  uint64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) {
      Fail(ErrorKind::kValue, "tracejit: the shape ", ShapeText(shape), " has a negative size.");
    }
    empty |= size == 0;
    count *= std::clamp<int64_t>(size, 1, int64_t{kMaxWidth} + 1);
    if (count > kMaxWidth) {
      Fail(ErrorKind::kValue, "tracejit: the shape ", ShapeText(shape), " is above the limit of ",
           kMaxWidth, " elements. Split the work into batches.");
    }
  }
  return empty ? 0 : static_cast<uint32_t>(count);
}

std::string ShapeText(absl::Span<const int64_t> shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "), shape.size() == 1 ? ",)" : ")");
}

std::string CallText(absl::string_view call) {
  return call.find('(') != call.npos ? std::string(call) : absl::StrCat("tracejit.", call, "()");
}

}  // namespace tracejit::array
