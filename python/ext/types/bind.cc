#include "python/ext/types/bind.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "array/core/array_type.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/serialize.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/casters.h"
#include "python/ext/coerce.h"
#include "python/ext/publish.h"
#include "python/ext/pytree.h"
#include "python/ext/types/algebra.h"
#include "python/ext/types/attributes.h"
#include "python/ext/types/creation.h"
#include "python/ext/types/items.h"
#include "python/ext/types/mathematics.h"
#include "python/ext/types/operators.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayType;
using py::arg;

// In the order of array::Kind.
constexpr const char* kKindNames[] = {"number",     "flat",   "array", "complex",
                                      "quaternion", "matrix", "tensor"};

template <typename Enum>
Enum Parse(PyObject* object, int count, const char* (*name_of)(Enum)) {
  for (int i = 0; i < count; ++i) {
    if (AsString(object) == name_of(static_cast<Enum>(i))) return static_cast<Enum>(i);
  }
  Fail(ErrorKind::kType, "tracejit: no array type is described by ", Repr(object), ".");
}

const char* KindName(array::Kind kind) { return kKindNames[static_cast<int>(kind)]; }
BackendId ParseBackend(PyObject* name) { return Parse<BackendId>(name, kBackendCount, &Name); }

Object DescribeClass(PyObject* cls) {
  const ArrayType* type = TypeOfClass(cls);
  if (type == nullptr) return None();
  const array::Shape dims(type->dims().begin(), type->dims().end());
  return NewTuple({NewString(Name(type->backend())), NewBool(type->differentiable()),
                   NewString(Name(type->element())), NewString(KindName(type->kind())),
                   NewIntTuple(dims)});
}

const ArrayType& DescribedType(PyObject* backend, bool differentiable, PyObject* element,
                               PyObject* kind, PyObject* sizes) {
  std::vector<int> dims;
  for (const int64_t size : ToShape("array_class", sizes)) {
    dims.push_back(static_cast<int>(std::clamp<int64_t>(size, INT32_MIN, INT32_MAX)));
  }
  return ArrayType::Get(ParseBackend(backend), differentiable,
                        Parse<Type>(element, kTypeCount, &Name),
                        Parse(kind, std::size(kKindNames), &KindName), dims);
}

void BindTypeTable(py::module_& module) {
  module.def("describe_class", &DescribeClass,
             "Returns the arguments of array_class() for an array class, and otherwise None.");
  module.def("array_class", &DescribedType,
             "Returns the array class with a backend, differentiability, element, kind and dims.");
  module.def(
      "listed_class",
      [](PyObject* backend, bool differentiable, PyObject* name) {
        const ArrayType* type =
            ArrayType::Find(ParseBackend(backend), differentiable, AsString(name));
        return type != nullptr ? Borrow(reinterpret_cast<PyObject*>(ClassOf(*type))) : None();
      },
      "Returns the array class that a type module lists under a name, or None.");
  module.def(
      "listed_names", [](PyObject* backend) { return ArrayType::Names(ParseBackend(backend)); },
      "Returns the names of a type module's array classes.");
  module.def(
      "common_class",
      [](const py::args& operands) -> const ArrayType& {
        return CommonType("expr_t", Rest(operands));
      },
      "Returns the class in which an operation on the arguments is done.");
}

void BindFill(py::module_& module, const char* name, int value, const char* contents) {
  module.def(
      name,
      [value, call = array::CallText(name)](PyObject* dtype, PyObject* shape) {
        return Full(call, dtype, NewInt(value).get(), shape);
      },
      arg("dtype"), arg("shape") = 1,
      absl::StrCat("Returns an array, a tensor or a structure of type `dtype` ", contents,
                   ". `shape` is the size of every axis, or only the number of lanes.")
          .c_str());
}

void BindCreation(py::module_& module) {
  BindFill(module, "zeros", 0, "that is filled with zeros");
  BindFill(module, "ones", 1, "that is filled with ones");
  BindFill(module, "empty", 0, "for a scatter to fill; do not rely on its contents");
  module.def(
      "full",
      [](PyObject* dtype, PyObject* value, PyObject* shape) {
        return Full("tracejit.full()", dtype, value, shape);
      },
      arg("dtype"), arg("value"), arg("shape") = 1,
      "Returns an array, a tensor or a structure of type `dtype` that is filled with `value`. "
      "`shape` is the size of every axis, or only the number of lanes.");
  module.def("opaque", &Opaque, Omissible("dtype", "None"), Omissible("value", "None"),
             arg("shape") = 1, py::kw_only(), Omissible("arg", "None"),
             "Like full(), but the value stays out of the code of kernels, so that changing it "
             "compiles nothing. With one argument, or `arg`, returns such a copy of an array or a "
             "PyTree.");
  module.def(
      "arange", &Arange, arg("dtype"), arg("start") = py::none(), arg("stop") = py::none(),
      arg("step") = 1, py::kw_only(), arg("size") = py::none(),
      "Returns the integers of range(start, stop, step), or of range(size) if only one number "
      "is given, as a flat array or a tensor.");
  module.def(
      "linspace",
      [](PyObject* dtype, double start, double stop, PyObject* count,
         std::optional<bool> endpoint) {
        return WrapLike(dtype, array::Linspace(RequireType("linspace", dtype), start, stop,
                                               AsInt(count), endpoint.value_or(true)));
      },
      arg("dtype"), arg("start"), arg("stop"), arg("num"), arg("endpoint") = true,
      "Returns `num` evenly spaced floats from `start` to `stop`, which is the last of them "
      "unless `endpoint` is false.");
  module.def(
      "copy",
      [](PyObject* tree) {
        return MapSlots("tracejit.copy()", tree,
                        [](Array& leaf) { return array::ConvertValue(leaf.value, leaf.type()); });
      },
      arg("arg"), py::pos_only(),
      "Returns a copy of an array or a PyTree that can be changed on its own. Derivatives "
      "flow through the copy, unless they are suspended.");
  module.def(
      "reinterpret_array",
      [](PyObject* dtype, PyObject* source) {
        constexpr absl::string_view kCall = "tracejit.reinterpret_array()";
        return WrapLike(dtype,
                        array::Reinterpret(RequireArray(kCall, source), RequireType(kCall, dtype)));
      },
      arg("arg0"), arg("arg1"), py::pos_only(),
      "Returns the bytes of the array `arg1` as the type `arg0`, whose elements must have the "
      "same size.");
  module.def(
      "width", [](const py::args& trees) { return Width(Rest(trees)); },
      "Returns the number of lanes that all arrays in the arguments broadcast to. Without arrays "
      "it is 1, and 0 if there are only empty containers.");
}

void AddPart(const char* name, size_t index, const char* doc) {
  AddProperty(
      name, doc, [index](PyObject* self) { return GetPart(self, index); },
      [index](Array& array, PyObject* value) { SetPart(array, index, value); });
}

void AddProperties() {
  AddProperty("shape", "The size of each axis. The lanes of a vector come last.",
              [](const Array& array) { return NewIntTuple(array::ShapeOf(array)); });
  AddProperty("ndim", "The number of axes.", [](const Array& array) {
    return array.type().is_tensor() ? std::ssize(array.shape) : array.type().depth();
  });
  AddProperty("array",
              "The flat storage of a tensor, which it shares; a matrix, complex number or "
              "quaternion as a plain array; any other array itself.",
              &PlainArray);
  AddProperty("T", "The transpose of a matrix, or of a tensor with two axes.",
              [](PyObject* self) { return Transposed(self, false); });
  AddProperty("mT", "A matrix or a tensor with its last two axes swapped.",
              [](PyObject* self) { return Transposed(self, true); });
  AddProperty("state", "How far the contents have been computed, as a VarState.", &StateOf);
  AddProperty(
      "index", "A number that identifies the value of a flat traced array, and otherwise 0.",
      [](const Array& array) {
        const bool traced = array.type().is_flat() && array.type().is_jit();
        return traced && array.value.width() != 0 ? static_cast<int64_t>(array.value.var().id())
                                                  : 0;
      });
  AddProperty("index_ad",
              "A number that identifies a flat array's place on the tape, or 0 if it has none.",
              [](const Array& array) { return Own(PyLong_FromVoidPtr(array.value.tape())); });
  AddPart("real", 0, "The real part of a complex number; any other array itself.");
  AddPart("imag", 1, "The imaginary part of a complex number; zero for any other array.");
}

template <typename Body, typename... Extras>
void AddMethod(const char* name, Body body, const Extras&... extras) {
  PublishMethod(ArrayBase(), py::cpp_function(body, py::name(name), arg("self"), extras...).ptr());
}

void AddMethods() {
  const char* numpy_doc = "Returns a NumPy array with a copy of the contents.";
  AddMethod("numpy", &ToNumpy, numpy_doc);
  AddMethod("to_numpy", &ToNumpy, numpy_doc);
  AddMethod("item", &OnlyElement, "Returns the only element as a Python number.");
  AddMethod(
      "_serialize", [](const Array& array) { return py::bytes(array::Serialize(array)); },
      "Returns the contents as versioned bytes.");
  AddMethod(
      "_deserialize",
      [](Array& array, const py::bytes& state) {
        array::Assign(array, *array::Deserialize(array.type(), absl::string_view(state)));
      },
      arg("state"), "Takes the contents that _serialize() stored.");
}

}  // namespace

void BindArrayTypes(PyObject* handle) {
  CreateArrayBase([](PyTypeObject& type) {
    FillConstructorSlots(type);
    FillOperatorSlots(type);
    FillItemSlots(type);
    FillAttributeSlots(type);
  });
  AddProperties();
  AddMethods();
  py::module_ module = AsModule(handle);
  module.attr("ArrayBase") = py::handle(reinterpret_cast<PyObject*>(ArrayBase()));
  BindTypeTable(module);
  BindCreation(module);
  BindMathematics(handle);
  BindAlgebra(handle);
}

}  // namespace tracejit::python
