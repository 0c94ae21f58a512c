#include "python/ext/types/attributes.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "array/algebra/matrix.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/layout.h"
#include "array/core/text.h"
#include "array/tensor/reshape.h"
#include "array/tensor/view.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/hooks.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::Kind;

constexpr absl::string_view kComponents = "xyzw";

size_t ComponentCount(const ArrayType& type) {
  const bool named = type.kind() == Kind::kVector || type.kind() == Kind::kQuaternion;
  return named ? std::max(type.dims()[0], 0) : 0;
}

Array& Component(PyObject* self, void* closure) {
  const auto index = reinterpret_cast<uintptr_t>(closure);
  const Array& array = Unwrap(self);
  if (index >= ComponentCount(array.type())) {
    Fail(ErrorKind::kRuntime, "tracejit: a ", array.type().name(), " has no component `",
         kComponents.substr(index, 1),
         "`. Only vectors of a fixed size and quaternions have them.");
  }
  return array[index];
}

void AssignObject(Array& target, PyObject* value) {
  if (value == nullptr) Fail(ErrorKind::kType, "tracejit: components cannot be deleted.");
  array::Assign(target, *Construct(target.type(), value));
}

PyGetSetDef ComponentProperty(const char* name, uintptr_t index) {
  return {name,
          [](PyObject* self, void* closure) {
            return Guard([&] { return Wrap(ArrayRef(&Component(self, closure))); });
          },
          [](PyObject* self, PyObject* value, void* closure) {
            return GuardStatus([&] { AssignObject(Component(self, closure), value); });
          },
          "A component of a vector or a quaternion. Changing it changes the array.",
          reinterpret_cast<void*>(index)};  // NOLINT(performance-no-int-to-ptr)
}

// The letters of `name`, if it is a swizzle of `self` such as `zyx`.
std::optional<absl::string_view> Swizzle(PyObject* self, PyObject* name) {
  if (!PyUnicode_Check(name) || !PyUnicode_IS_COMPACT_ASCII(name)) return std::nullopt;
  const absl::string_view letters(static_cast<const char*>(PyUnicode_DATA(name)),
                                  PyUnicode_GET_LENGTH(name));
  if (letters.size() < 2 || letters[0] < 'w') return std::nullopt;
  const absl::string_view known = kComponents.substr(0, ComponentCount(Unwrap(self).type()));
  if (letters.find_first_not_of(known) != letters.npos) return std::nullopt;
  if (_PyType_Lookup(Py_TYPE(self), name) != nullptr) return std::nullopt;
  return letters;
}

const ArrayType& SwizzleType(const ArrayType& type, size_t size) {
  absl::InlinedVector<int, array::kMaxNesting> dims(type.dims().begin(), type.dims().end());
  dims[0] = size <= 4 ? static_cast<int>(size) : array::kDynamic;
  return type.WithShape(Kind::kVector, dims);
}

PyObject* GetAttribute(PyObject* self, PyObject* name) {
  const std::optional<absl::string_view> letters = Swizzle(self, name);
  if (!letters) return PyObject_GenericGetAttr(self, name);
  return Guard([&] {
    const Array& array = Unwrap(self);
    // Four components of a quaternion make a quaternion.
    const ArrayType& type =
        letters->size() == array.size() ? array.type() : SwizzleType(array.type(), letters->size());
    const auto pick = [&](size_t i) {
      return array::Convert(array[kComponents.find((*letters)[i])], array.type().child());
    };
    if (type.is_nested()) return WrapLike(self, array::Generate(type, letters->size(), pick));
    std::vector<ad::Value> numbers;
    numbers.reserve(letters->size());
    for (size_t i = 0; i < letters->size(); ++i) numbers.push_back(pick(i)->value);
    return WrapLeaf(type, array::JoinValues(type, numbers));
  });
}

int SetAttribute(PyObject* self, PyObject* name, PyObject* value) {
  const std::optional<absl::string_view> letters = Swizzle(self, name);
  if (!letters || letters->size() > 4 || value == nullptr) {
    return PyObject_GenericSetAttr(self, name, value);
  }
  return GuardStatus([&] {
    const Array& array = Unwrap(self);
    const ArrayRef source = Construct(SwizzleType(array.type(), letters->size()), value);
    for (size_t i = 0; i < letters->size(); ++i) {
      array::Assign(array[kComponents.find((*letters)[i])], (*source)[i]);
    }
  });
}

Object EmptyNumpy(absl::Span<const int64_t> shape, absl::string_view dtype) {
  // Not initialised in place: the import may release the GIL, which must not happen under a guard.
  static constinit PyObject* empty = nullptr;
  if (empty == nullptr) empty = Import("numpy", "empty").release();
  return Call(empty, {NewIntTuple(shape).get(), NewString(dtype).get()});
}

const char* StateName(const Var& var) {
  if (var.width() == 0 || var.backend() == BackendId::kScalar) return "Invalid";
  switch (trace::StateOf(var)) {
    case trace::VarState::kLiteral: return "Literal";
    case trace::VarState::kPending: return "Unevaluated";
    case trace::VarState::kPendingWrite: return "Dirty";
    case trace::VarState::kEvaluated: return "Evaluated";
    case trace::VarState::kSymbolic: break;
  }
  return "Symbolic";
}

}  // namespace

void FillAttributeSlots(PyTypeObject& type) {
  static PyGetSetDef components[] = {ComponentProperty("x", 0),
                                     ComponentProperty("y", 1),
                                     ComponentProperty("z", 2),
                                     ComponentProperty("w", 3),
                                     {}};
  static PyMethodDef methods[] = {{"__class_getitem__", &Py_GenericAlias, METH_O | METH_CLASS,
                                   "Lets array classes take parameters in annotations."},
                                  {}};
  type.tp_getset = components;
  type.tp_methods = methods;
  type.tp_getattro = &GetAttribute;
  type.tp_setattro = &SetAttribute;
  type.tp_repr = [](PyObject* self) {
    return Guard([&] {
      WriteDelayedOutput();
      return NewString(array::ToString(Unwrap(self)));
    });
  };
}

Object ToNumpy(const Array& source) {
  WriteDelayedOutput();
  // A copy, which no other thread can change while this one waits for a kernel.
  const ArrayRef array = array::Copy(source);
  const array::Shape shape = array::ShapeOf(*array);
  const std::string dtype = absl::AsciiStrToLower(Name(array->type().element()));
  Object result = EmptyNumpy(shape, dtype);
  Py_buffer buffer;
  Check(PyObject_GetBuffer(result.get(), &buffer, PyBUF_CONTIG));
  void* elements = buffer.buf;
  PyBuffer_Release(&buffer);  // Nothing else knows the new array, so its memory stays put.
  array::Download(*array, shape, elements);
  if (array->type().kind() != Kind::kComplex) return result;

  const char* complex_dtype =
      array->type().element() == Type::kFloat64 ? "complex128" : "complex64";
  Object numbers = EmptyNumpy(absl::MakeSpan(shape).subspan(1), complex_dtype);
  Check(PyObject_SetAttrString(numbers.get(), "real",
                               Own(PySequence_GetItem(result.get(), 0)).get()));
  Check(PyObject_SetAttrString(numbers.get(), "imag",
                               Own(PySequence_GetItem(result.get(), 1)).get()));
  return numbers;
}

Object OnlyElement(const Array& array) {
  WriteDelayedOutput();
  const array::Shape shape = array::ShapeOf(array);
  if (array::ElementCount(shape) != 1) {
    Fail(ErrorKind::kRuntime, "ArrayBase.item(): needs exactly one element, but the shape is ",
         array::ShapeText(shape), ".");
  }
  return WrapElement(array.type().element(), array::ReadElement(array::Flatten(array), 0));
}

Object StateOf(const Array& array) {
  const char* name = nullptr;
  array::ForEachLeaf(array, [&](const Array& leaf) {
    const char* own = StateName(leaf.value.var());
    name = name == nullptr || absl::string_view(name) == own ? own : "Mixed";
  });
  return GetAttr(Import("tracejit", "VarState").get(), name != nullptr ? name : "Invalid");
}

Object PlainArray(PyObject* self) {
  const Array& array = RequireArray("ArrayBase.array()", self);
  if (array.type().is_tensor()) return Wrap(array.entries[0]);
  if (!array.type().is_special()) return Borrow(self);
  return Wrap(array::Convert(array, array.type().plain()));
}

Object Transposed(PyObject* self, bool batched) {
  constexpr absl::string_view kCall = "ArrayBase.T()";
  const Array& array = RequireArray(kCall, self);
  if (!array.type().is_tensor()) return WrapLike(self, array::Transposed(array));
  if (array.shape.size() < 2 || (array.shape.size() > 2 && !batched)) {
    Fail(ErrorKind::kType,
         "tracejit: `T` needs a tensor of two axes, and `mT` one of at least "
         "two, but the shape is ",
         array::ShapeText(array.shape), ". Use transpose().");
  }
  array::Shape axes(array.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axes.size() - 2], axes.back());
  return WrapLike(
      self, array::MakeDense(array.type(), array::Permute(kCall, array::DenseOf(array), axes)));
}

Object GetPart(PyObject* self, size_t index) {
  const Array& array = RequireArray("ArrayBase.real()", self);
  if (array.type().kind() == Kind::kComplex) return Wrap(array.entries[index]);
  return index == 0 ? Borrow(self) : Wrap(array::Full(array.type(), 0, array::ShapeOf(array)));
}

void SetPart(Array& array, size_t index, PyObject* value) {
  const bool complex = array.type().kind() == Kind::kComplex;
  if (!complex && index == 1) {
    Fail(ErrorKind::kType, "tracejit: a ", array.type().name(), " has no imaginary part.");
  }
  AssignObject(complex ? array[index] : array, value);
}

}  // namespace tracejit::python
