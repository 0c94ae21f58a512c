#include "python/ext/types/items.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "ad/function/region.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "array/core/layout.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/call_errors.h"
#include "python/ext/coerce.h"
#include "python/ext/hooks.h"
#include "python/ext/tensor/indexing.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using Keys = absl::Span<const Object>;

bool IsMask(PyObject* key) {
  return PyBool_Check(key) || (IsArray(key) && Unwrap(key).type().element() == Type::kBool);
}

bool IsPosition(PyObject* key) {
  return PyLong_Check(key) || (IsNumber(key) && PyIndex_Check(key));
}

size_t Position(const Array& array, PyObject* key) {
  const auto size = static_cast<int64_t>(array::Length(array));
  const int64_t index = PyNumber_AsSsize_t(key, nullptr);
  if (index < -size || index >= size) {
    Fail(ErrorKind::kIndex, "tracejit: index ", index, " is out of range for a ",
         array.type().name(), " of size ", size, ".");
  }
  return index < 0 ? index + size : index;
}

// A traced array of one lane stands for any number of them.
uint32_t LaneToRead(const Array& flat, PyObject* key) {
  return flat.value.width() == 1 && flat.type().is_jit() ? 0 : Position(flat, key);
}

std::vector<size_t> Positions(const Array& array, PyObject* slice) {
  if (!PySlice_Check(slice)) {
    Fail(ErrorKind::kType, "tracejit: a ", array.type().name(), " cannot be indexed by a ",
         TypeName(slice), ". Use an integer, a slice or a mask; gather() picks lanes.");
  }
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  Check(PySlice_Unpack(slice, &start, &stop, &step));
  std::vector<size_t> positions(PySlice_AdjustIndices(std::ssize(array), &start, &stop, step));
  for (size_t i = 0; i < positions.size(); ++i)
    positions[i] = start + static_cast<Py_ssize_t>(i) * step;
  return positions;
}

// One key for each leading axis, with an ellipsis written out.
std::vector<Object> SplitKey(const Array& array, PyObject* key) {
  std::vector<Object> keys = PyTuple_Check(key) ? Items(key) : std::vector<Object>{Borrow(key)};
  const auto depth = static_cast<size_t>(array.type().depth());
  auto ellipsis = std::ranges::find(keys, Py_Ellipsis, &Object::get);
  if (ellipsis != keys.end()) {
    ellipsis = keys.erase(ellipsis);
    keys.insert(ellipsis, depth - std::min(depth, keys.size()),
                Own(PySlice_New(nullptr, nullptr, nullptr)));
  }
  if (keys.size() > depth) {
    Fail(ErrorKind::kType, "tracejit: a ", array.type().name(), " has ", depth, " axes, but ",
         keys.size(), " indices were given.");
  }
  return keys;
}

const ArrayType& VectorOf(const ArrayType& entry, size_t size) {
  absl::InlinedVector<int, array::kMaxNesting + 1> dims = {size <= 4 ? static_cast<int>(size)
                                                                     : array::kDynamic};
  dims.insert(dims.end(), entry.dims().begin(), entry.dims().end());
  if (entry.is_flat() && !entry.is_jit()) dims.push_back(array::kDynamic);
  return entry.WithShape(array::Kind::kVector, dims);
}

// NumPy's meaning of `array[keys]`. One lane is picked as an array of that one lane.
ArrayRef Pick(const Array& array, Keys keys, bool& picks_lane) {
  if (keys.empty()) return array::Copy(array);
  PyObject* key = keys[0].get();
  if (array.type().is_flat()) {
    picks_lane = IsPosition(key);
    if (!picks_lane) {
      const Object lanes = GetSelection(Wrap(array::Copy(array)).get(), key);
      if (!IsArray(lanes.get()) || Unwrap(lanes.get()).type() != array.type()) {
        Fail(ErrorKind::kType, "tracejit: a ", TypeName(key),
             " cannot pick the lanes of a nested array. Convert the array to a tensor first.");
      }
      return ArrayRef(&Unwrap(lanes.get()));
    }
    return array::MakeLeaf(array.type(), array::SliceValue(array.value, LaneToRead(array, key), 1));
  }
  if (IsPosition(key)) return Pick(array[Position(array, key)], keys.subspan(1), picks_lane);

  array::Entries entries;
  for (const size_t i : Positions(array, key)) {
    entries.push_back(Pick(array[i], keys.subspan(1), picks_lane));
  }
  const ArrayType& entry = entries.empty() ? array.type().child() : entries[0]->type();
  if (picks_lane || (entry.is_number() && entries.size() > 4)) {
    // The entries take the place of the lanes.
    picks_lane = false;
    std::vector<ad::Value> values;
    for (const ArrayRef& picked : entries) values.push_back(picked->value);
    return array::MakeLeaf(entry.flat(), array::JoinValues(entry, values));
  }
  const bool whole = entries.size() == array.size() && entry == array.type().child();
  const ArrayType& type = whole ? array.type() : VectorOf(entry, entries.size());
  return array::MakeNested(type, std::move(entries));
}

Object GetItem(PyObject* self, PyObject* key) {
  const Array& array = Unwrap(self);
  const ArrayType& type = array.type();
  // `x[mask] += 1` reads all lanes, and the assignment then picks among them.
  if (IsMask(key)) return WrapLike(self, array::Copy(array));
  if (type.is_tensor()) return GetSelection(self, key);
  if (IsPosition(key)) {
    if (type.is_nested()) return Wrap(array.entries[Position(array, key)]);
    WriteDelayedOutput();
    return WrapElement(type.element(), array::ReadElement(array.value, LaneToRead(array, key)));
  }
  if (type.is_flat() && !PyTuple_Check(key) && key != Py_Ellipsis) {
    return GetSelection(self, key);
  }

  const std::vector<Object> keys = SplitKey(array, key);
  Object result = Borrow(self);
  Keys rest = keys;
  for (; !rest.empty() && IsPosition(rest[0].get()); rest.remove_prefix(1)) {
    result = GetItem(result.get(), rest[0].get());
  }
  if (rest.empty()) return result;
  bool picks_lane = false;
  return WrapLike(self, Pick(Unwrap(result.get()), rest, picks_lane));
}

// Refuses to drop a fraction silently.
ArrayRef ToAssigned(const ArrayType& type, PyObject* value) {
  if (!IsFloat(type.element()) && IsFloat(CommonType("__setitem__", {value}).element())) {
    Fail(ErrorKind::kType, "tracejit: cannot assign a ", TypeName(value), " to part of a ",
         type.name(), ". Cast it to an integer first.");
  }
  return Coerce(type, value);
}

void SetLane(Array& flat, PyObject* key, PyObject* value) {
  const ad::Value element = ToAssigned(flat.type(), value)->value;
  const size_t lane = Position(flat, key);
  if (element.width() != 1) {
    Fail(ErrorKind::kType, "tracejit: cannot assign ", element.width(),
         " values to one lane. Assign to a slice, or use scatter().");
  }
  array::WriteElement(flat, lane, element);
}

// How many axes `array[keys]` has.
size_t PickedRank(const Array& array, Keys keys) {
  return array.type().depth() - std::ranges::count_if(keys, &IsPosition, &Object::get);
}

void Put(Array& array, Keys keys, PyObject* value) {
  if (keys.empty()) return array::Assign(array, *Construct(array.type(), value));
  PyObject* key = keys[0].get();
  if (array.type().is_flat()) {
    if (IsPosition(key)) return SetLane(array, key, value);
    return SetSelection(Wrap(ArrayRef(&array)).get(), key, value);
  }
  if (IsPosition(key)) return Put(array[Position(array, key)], keys.subspan(1), value);

  // A value with one item for each entry is dealt out, and any other goes to all of them.
  const std::vector<size_t> positions = Positions(array, key);
  bool dealt = !IsNumber(value) && PySequence_Check(value) != 0;
  if (dealt && IsArray(value) && Unwrap(value).type().is_flat() && array.type().is_jit()) {
    const bool lanes_picked =
        std::ssize(keys) == array.type().depth() && IsPosition(keys.back().get());
    dealt = !Unwrap(value).type().is_jit() || (lanes_picked && PickedRank(array, keys) == 1);
  }
  const std::vector<Object> items = dealt ? Items(value) : std::vector<Object>{Borrow(value)};
  if (items.size() != positions.size() && items.size() != 1) {
    Fail(ErrorKind::kRuntime, "tracejit: cannot assign ", items.size(), " items to a slice of ",
         positions.size(), " entries.");
  }
  for (size_t i = 0; i < positions.size(); ++i) {
    Put(array[positions[i]], keys.subspan(1), items[items.size() == 1 ? 0 : i].get());
  }
}

void SetMasked(Array& array, PyObject* mask, PyObject* value) {
  const ArrayType& type = array.type();
  const ArrayRef result =
      array::Select(*ToArray("__setitem__", mask), *ToAssigned(type, value), array);
  if (result->type().dims() != type.dims() || result->type().is_tensor() != type.is_tensor()) {
    Fail(ErrorKind::kType, "tracejit: a ", TypeName(mask), " has too many axes to mask a ",
         type.name(), ".");
  }
  array::Assign(array, *array::Coerce(*result, type));
}

void SetItem(PyObject* self, PyObject* key, PyObject* value) {
  Array& array = Unwrap(self);
  if (value == nullptr) Fail(ErrorKind::kType, "tracejit: entries of an array cannot be deleted.");
  if (IsMask(key)) return SetMasked(array, key, value);
  if (array.type().is_tensor()) return SetSelection(self, key, value);
  const std::vector<Object> keys = SplitKey(array, key);
  if (array.type().is_flat() || std::ranges::all_of(keys, &IsPosition, &Object::get)) {
    return Put(array, keys, value);
  }
  // On a copy, since `value` may share slots with the array, and a late error must change nothing.
  const ArrayRef copy = array::Copy(array);
  Put(*copy, keys, value);
  array::Assign(array, *copy);
}

size_t SizeOfFirstAxis(const Array& array) {
  return array.type().is_tensor() && array.shape.empty() ? 0 : array::Length(array);
}

Object Iterate(PyObject* self) {
  const Array& array = Unwrap(self);
  const ArrayType& type = array.type();
  if (type.is_tensor()) return Own(PySeqIter_New(self));
  std::vector<Object> items;
  for (const ArrayRef& entry : array.entries) items.push_back(Wrap(entry));
  if (type.is_flat()) {
    WriteDelayedOutput();
    const uint32_t width = array.value.width();
    const size_t size = SizeOf(type.element());
    std::vector<char> elements(width * size);
    array::Download(array, {width}, elements.data());
    for (size_t i = 0; i < width; ++i) {
      Bits bits = 0;
      std::memcpy(&bits, &elements[i * size], size);
      items.push_back(WrapElement(type.element(), bits));
    }
  }
  return Own(PyObject_GetIter(NewTuple(items).get()));
}

Py_ssize_t LengthSlot(PyObject* self) {
  return static_cast<Py_ssize_t>(SizeOfFirstAxis(Unwrap(self)));
}

}  // namespace

void FillItemSlots(PyTypeObject& type) {
  type.tp_as_mapping->mp_length = &LengthSlot;
  type.tp_as_sequence->sq_length = &LengthSlot;
  type.tp_as_mapping->mp_subscript = [](PyObject* self, PyObject* key) {
    return Named("tracejit: array[index]", Guard([&] { return GetItem(self, key); }));
  };
  type.tp_as_mapping->mp_ass_subscript = [](PyObject* self, PyObject* key, PyObject* value) {
    const int status = GuardStatus([&] { SetItem(self, key, value); });
    if (status < 0) NameCallInError("tracejit: array[index] = value");
    return status;
  };
  type.tp_as_sequence->sq_item = [](PyObject* self, Py_ssize_t index) {
    return Guard([&] {
      if (index >= LengthSlot(self))
        Fail(ErrorKind::kIndex, "tracejit: there are no more entries.");
      return GetItem(self, NewInt(index).get());
    });
  };
  type.tp_iter = [](PyObject* self) { return Guard([&] { return Iterate(self); }); };
}

}  // namespace tracejit::python
