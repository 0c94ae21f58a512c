#include "python/ext/tensor/indexing.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "array/tensor/index.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;

// Whether nested lists, or another library's array, hold booleans alone. Throws for floats.
bool HoldsBooleans(absl::string_view call, PyObject* object, const TreeLevel* parent = nullptr) {
  if (PyLong_Check(object)) return PyBool_Check(object);
  if (PyList_Check(object) || PyTuple_Check(object)) {
    const TreeLevel level(call, object, parent);
    const std::vector<Object> items = Items(object);
    bool booleans = !items.empty();
    for (const Object& item : items) booleans &= HoldsBooleans(call, item.get(), &level);
    return booleans;
  }
  const Object dtype = GetAttrOrNull(object, "dtype");
  const std::string name = dtype ? Repr(dtype.get()) : TypeName(object);
  if (absl::StrContains(name, "float")) {
    Fail(ErrorKind::kIndex, call, ": an index must hold integers or booleans, not ", name, ".");
  }
  return absl::StrContains(name, "bool");
}

array::Subscript ToSubscript(absl::string_view call, BackendId backend, PyObject* entry) {
  if (entry == Py_None) return array::NewAxis();
  if (entry == Py_Ellipsis) return array::Ellipsis();
  if (PySlice_Check(entry)) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    Check(PySlice_Unpack(entry, &start, &stop, &step));
    return array::Slice{start, stop, step};
  }
  Type element = Type::kInt64;
  if (const Array* array = UnwrapOrNull(entry)) {
    if (!IsFloat(array->type().element())) element = array->type().element();
  } else if (PySequence_Check(entry) != 0 && !PyUnicode_Check(entry)) {
    if (HoldsBooleans(call, entry)) element = Type::kBool;
  } else if (PyIndex_Check(entry) != 0 && !PyBool_Check(entry)) {
    const Py_ssize_t index = PyNumber_AsSsize_t(entry, PyExc_IndexError);
    if (index == -1 && PyErr_Occurred() != nullptr) ThrowPending();
    return int64_t{index};
  } else {
    Fail(ErrorKind::kType, call, ": a ", TypeName(entry),
         " is no index. Use integers, slices, None, `...`, or arrays of integers.");
  }
  const ArrayType& flat = ArrayType::Flat(backend, false, element);
  const bool is_flat = IsArray(entry) && Unwrap(entry).type().is_flat();
  return array::DenseOf(*Coerce(is_flat ? flat : flat.tensor(), entry));
}

std::vector<array::Subscript> ToKey(absl::string_view call, BackendId backend, PyObject* key) {
  if (!PyTuple_Check(key)) return {ToSubscript(call, backend, key)};
  std::vector<array::Subscript> subscripts;
  for (const Object& entry : Items(key))
    subscripts.push_back(ToSubscript(call, backend, entry.get()));
  return subscripts;
}

}  // namespace

Object GetSelection(PyObject* self, PyObject* key) {
  constexpr absl::string_view kCall = "tracejit: array[index]";
  Array& array = Unwrap(self);
  return WrapLike(self, array::GetItems(kCall, array, ToKey(kCall, array.type().backend(), key)));
}

void SetSelection(PyObject* self, PyObject* key, PyObject* value) {
  constexpr absl::string_view kCall = "tracejit: array[index] = value";
  Array& array = Unwrap(self);
  const bool is_flat = IsArray(value) && Unwrap(value).type().is_flat();
  const array::Dense elements =
      array::DenseOf(*Coerce(is_flat ? array.type().flat() : array.type().tensor(), value));
  array::SetItems(kCall, array, ToKey(kCall, array.type().backend(), key), elements);
}

Object SliceIndex(PyObject* dtype, PyObject* shape, PyObject* indices) {
  constexpr absl::string_view kCall = "tracejit.slice_index()";
  const ArrayType& type = RequireType(kCall, dtype);
  if (!type.is_flat() || type.element() != Type::kUInt32) {
    Fail(ErrorKind::kType, kCall, ": `dtype` must be a flat UInt32 type, not ", type.FullName(),
         ".");
  }
  array::Dense positions = array::SelectedPositions(kCall, type.backend(), ToShape(kCall, shape),
                                                    ToKey(kCall, type.backend(), indices));
  return NewTuple({NewIntTuple(positions.shape), WrapLeaf(type, std::move(positions.value))});
}

}  // namespace tracejit::python
