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
#include "array/core/serialize.h"
#include "array/core/text.h"
#include "array/tensor/reshape.h"
#include "array/tensor/view.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/hooks.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::Kind;

constexpr absl::string_view kComponents = "xyzw";

Array& Self(const Arguments& args) { return RequireArray(args.call, args[0]); }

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
  array::Assign(target, *Coerce(target.type(), value));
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
    const ArrayType& type = SwizzleType(array.type(), letters->size());
    const auto pick = [&](size_t i) { return array::Copy(array[kComponents.find((*letters)[i])]); };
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

Object State(const Arguments& args) {
  const char* name = nullptr;
  array::ForEachLeaf(Self(args), [&](Array& leaf) {
    const char* own = StateName(leaf.value.var());
    name = name == nullptr || absl::string_view(name) == own ? own : "Mixed";
  });
  return GetAttr(Import("tracejit", "VarState").get(), name != nullptr ? name : "Invalid");
}

Object Transposed(const Arguments& args, bool batched) {
  const Array& array = Self(args);
  if (!array.type().is_tensor()) return WrapLike(args[0], array::Transposed(array));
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
      args[0],
      array::MakeDense(array.type(), array::Permute(args.call, array::DenseOf(array), axes)));
}

void DefinePart(PyTypeObject* type, const char* name, size_t index) {
  DefineProperty(
      type, name,
      index == 0 ? "The real part of a complex number; any other array itself."
                 : "The imaginary part of a complex number; zero for any other array.",
      [index](const Arguments& args) {
        const Array& array = Self(args);
        if (array.type().kind() == Kind::kComplex) return Wrap(array.entries[index]);
        return index == 0 ? Borrow(args[0]) : Wrap(Construct(array.type(), NewInt(0).get()));
      },
      [index](const Arguments& args) {
        Array& array = Self(args);
        const bool complex = array.type().kind() == Kind::kComplex;
        if (!complex && index == 1) {
          Fail(ErrorKind::kType, "tracejit: a ", array.type().name(), " has no imaginary part.");
        }
        AssignObject(complex ? array[index] : array, args[1]);
        return None();
      });
}

void DefineProperties(PyTypeObject* type) {
  DefineProperty(type, "shape", "The size of each axis. The lanes of a vector come last.",
                 [](const Arguments& args) { return NewIntTuple(array::ShapeOf(Self(args))); });
  DefineProperty(type, "ndim", "The number of axes.", [](const Arguments& args) {
    const Array& array = Self(args);
    return NewInt(array.type().is_tensor() ? std::ssize(array.shape) : array.type().depth());
  });
  DefineProperty(type, "array",
                 "The flat storage of a tensor, which it shares; a matrix, complex number or "
                 "quaternion as a plain array; any other array itself.",
                 [](const Arguments& args) {
                   const Array& array = Self(args);
                   if (array.type().is_tensor()) return Wrap(array.entries[0]);
                   if (!array.type().is_special()) return Borrow(args[0]);
                   return Wrap(array::Convert(array, array.type().plain()));
                 });
  DefineProperty(type, "T", "The transpose of a matrix, or of a tensor with two axes.",
                 [](const Arguments& args) { return Transposed(args, false); });
  DefineProperty(type, "mT", "A matrix or a tensor with its last two axes swapped.",
                 [](const Arguments& args) { return Transposed(args, true); });
  DefineProperty(type, "state", "How far the contents have been computed, as a VarState.", &State);
  DefineProperty(
      type, "index", "A number that identifies the value of a flat traced array, and otherwise 0.",
      [](const Arguments& args) {
        const Array& array = Self(args);
        const bool traced = array.type().is_flat() && array.type().is_jit();
        return NewInt(
            traced && array.value.width() != 0 ? static_cast<int64_t>(array.value.var().id()) : 0);
      });
  DefineProperty(
      type, "index_ad",
      "A number that identifies a flat array's place on the tape, or 0 if it has none.",
      [](const Arguments& args) { return Own(PyLong_FromVoidPtr(Self(args).value.tape())); });
  DefinePart(type, "real", 0);
  DefinePart(type, "imag", 1);
}

void DefineCopies(PyTypeObject* type) {
  for (const char* signature : {"numpy(self)", "to_numpy(self)"}) {
    DefineMethod(type, signature, "Returns a NumPy array with a copy of the contents.",
                 [](const Arguments& args) { return ToNumpy(Self(args)); });
  }
  DefineMethod(type, "__array__(self, dtype=None, copy=None)",
               "Returns a NumPy array with a copy of the contents.", [](const Arguments& args) {
                 Object result = ToNumpy(Self(args));
                 if (!args.Given(1)) return result;
                 return Call(Import("numpy", "asarray").get(), {result.get(), args[1]});
               });
  DefineMethod(
      type, "item(self)", "Returns the only element as a Python number.",
      [](const Arguments& args) {
        const Array& array = Self(args);
        WriteDelayedOutput();
        const array::Shape shape = array::ShapeOf(array);
        if (array::ElementCount(shape) != 1) {
          Fail(ErrorKind::kRuntime, args.call, ": needs exactly one element, but the shape is ",
               array::ShapeText(shape), ".");
        }
        return WrapElement(array.type().element(), array::ReadElement(array::Flatten(array), 0));
      });
}

void DefinePickling(PyTypeObject* type) {
  DefineMethod(type, "_serialize(self)", "Returns the contents as versioned bytes.",
               [](const Arguments& args) {
                 const std::string state = array::Serialize(Self(args));
                 return Own(PyBytes_FromStringAndSize(state.data(), std::ssize(state)));
               });
  DefineMethod(type, "_deserialize(self, state)", "Takes the contents that _serialize() stored.",
               [](const Arguments& args) {
                 Array& array = Self(args);
                 char* bytes = nullptr;
                 Py_ssize_t size = 0;
                 Check(PyBytes_AsStringAndSize(args[1], &bytes, &size));
                 array::Assign(
                     array, *array::Deserialize(array.type(), {bytes, static_cast<size_t>(size)}));
                 return None();
               });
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

void DefineAttributes(PyTypeObject* type) {
  DefineProperties(type);
  DefineCopies(type);
  DefinePickling(type);
  // Between NumPy's scalars and its arrays: `np.float32(2) * x` is traced as `2.0 * x` is, while an
  // ndarray on the left gives an ndarray.
  Check(PyObject_SetAttrString(reinterpret_cast<PyObject*>(type), "__array_priority__",
                               NewFloat(-1).get()));
}

}  // namespace tracejit::python
