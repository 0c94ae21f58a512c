#include "python/ext/types/creation.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/layout.h"
#include "array/tensor/reshape.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "python/ext/array_object.h"
#include "python/ext/call_errors.h"
#include "python/ext/coerce.h"
#include "python/ext/host_array.h"
#include "python/ext/pytree.h"
#include "python/ext/types/operands.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::Shape;
using Objects = absl::Span<PyObject* const>;

ArrayRef ConstructFlipped(const ArrayType& type, PyObject* object) {
  if (!IsArray(object)) {
    if (HostArray host(object); host) {
      host.ReverseAxes();
      return host.ToArray(type);
    }
  }
  return array::Convert(*array::ReverseAxes(*Construct(type.tensor(), object)), type);
}

// Tensors take (array, shape, flip_axes), and other types their entries and `flip_axes`.
ArrayRef ConstructWithKeywords(const ArrayType& type, Objects arguments, PyObject* keywords) {
  constexpr absl::string_view kNames[] = {"array", "shape", "flip_axes"};
  PyObject* named[] = {nullptr, nullptr, nullptr};
  const size_t positional = type.is_tensor() ? 3 : 1;
  if (arguments.size() > positional) {
    Fail(ErrorKind::kType, type.FullName(), "(): got ", arguments.size(),
         " values. Put them in one list.");
  }
  std::ranges::copy(arguments, named);
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t i = 0; keywords != nullptr && PyDict_Next(keywords, &i, &key, &value) != 0;) {
    const size_t index = std::ranges::find(kNames, AsString(key)) - kNames;
    if (index == 3 || named[index] != nullptr || (index != 2 && !type.is_tensor())) {
      Fail(ErrorKind::kType, type.FullName(), "(): unexpected argument '", AsString(key), "'.");
    }
    named[index] = value;
  }
  if (named[0] == nullptr) Fail(ErrorKind::kType, type.FullName(), "(): the contents are missing.");

  const bool flip = named[2] != nullptr && AsBool(named[2]);
  ArrayRef result = flip ? ConstructFlipped(type, named[0]) : Construct(type, named[0]);
  if (named[1] == nullptr || named[1] == Py_None) return result;
  Shape shape = ToShape(type.FullName() + "()", named[1]);
  const uint32_t count = result->storage().value.width();
  if (PyLong_Check(named[1]) || std::ranges::any_of(shape, [](int64_t size) { return size < 0; }) ||
      array::ElementCount(shape) != count) {
    Fail(ErrorKind::kType, type.FullName(),
         "(): the shape must be a tuple of sizes whose product "
         "is the number of elements, ",
         count, ", but it is ", Repr(named[1]), ".");
  }
  result->shape = std::move(shape);
  return result;
}

ArrayRef ConstructFromCall(const ArrayType& type, Objects arguments, PyObject* keywords) {
  if ((keywords != nullptr && PyDict_GET_SIZE(keywords) != 0) ||
      (type.is_tensor() && arguments.size() > 1)) {
    return ConstructWithKeywords(type, arguments, keywords);
  }
  return Construct(type, arguments);
}

// A vector with one plain argument for each entry, or null for any other call.
ArrayRef PlainVector(const ArrayType& type, Objects arguments) {
  if (type.dims().size() != 1 || type.dims()[0] != std::ssize(arguments)) return nullptr;
  const ArrayType& entry = type.child();
  ArrayRef vector = MakeRef<Array>(type, ad::Value());
  for (PyObject* argument : arguments) {
    ad::Value literal;
    const ad::Value* value = PlainValue(entry, argument, literal);
    if (value == nullptr) return nullptr;
    const bool tracked = value->tape() != nullptr;
    vector->entries.push_back(
        MakeRef<Array>(entry, tracked ? array::ConvertValue(*value, entry) : *value));
  }
  return vector;
}

// Calls of the classes themselves. A user's subclass goes through __new__ and Initialize.
PyObject* CallClass(PyObject* cls, PyObject* const* arguments, size_t flags, PyObject* names) {
  PyObject* result = Guard([&] {
    const ArrayType& type = RequireType("ArrayBase", cls);
    const size_t count = PyVectorcall_NARGS(flags);
    if (type.is_flat() && count == 1 && names == nullptr) {
      ad::Value literal;
      if (const ad::Value* value = PlainValue(type, arguments[0], literal)) {
        return WrapLeaf(type, array::ConvertValue(*value, type));
      }
    }
    if (names == nullptr && count > 1 && type.backend() != BackendId::kCuda) {
      if (ArrayRef vector = PlainVector(type, {arguments, count})) return Wrap(std::move(vector));
    }
    const Object keywords = names != nullptr ? Own(PyDict_New()) : Object();
    for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_GET_SIZE(names); ++i) {
      Check(PyDict_SetItem(keywords.get(), PyTuple_GET_ITEM(names, i), arguments[count + i]));
    }
    return Wrap(ConstructFromCall(type, {arguments, count}, keywords.get()));
  });
  const ArrayType* failed = result == nullptr ? TypeOfClass(cls) : nullptr;
  if (failed != nullptr) NameCallInError(failed->FullName() + "()");
  return result;
}

int Initialize(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return GuardStatus([&] {
    Array& array = Unwrap(self);
    const Objects items(PySequence_Fast_ITEMS(arguments), PyTuple_GET_SIZE(arguments));
    array::Assign(array, *ConstructFromCall(array.type(), items, keywords));
  });
}

void MakeOpaque(Array& array) {
  if (!array.type().is_jit()) return;
  array::ForEachLeaf(array, array::HideValue);
  array::Evaluate(array);
}

// Makes arrays, and structures of them, that hold one value.
class Filler {
 public:
  Filler(absl::string_view call, PyObject* value, PyObject* shape, bool opaque = false)
      : call_(call),
        value_(value),
        opaque_(opaque),
        shape_(ToShape(call, shape)),
        only_width_(PySequence_Check(shape) == 0) {}

  Object Make(PyObject* dtype, const TreeLevel* parent = nullptr) const {
    if (const ArrayType* type = TypeOfClass(dtype)) return WrapLike(dtype, MakeArray(*type));
    if (const std::optional<std::vector<Field>> fields = FieldsOf(dtype)) {
      const TreeLevel level(call_, dtype, parent);
      std::vector<Object> values;
      for (const Field& field : *fields) values.push_back(Make(field.type.get(), &level));
      return BuildStruct(dtype, values);
    }
    if (parent == nullptr && !PyType_Check(dtype)) RequireType(call_, dtype);
    const bool number = dtype == reinterpret_cast<PyObject*>(&PyFloat_Type) ||
                        dtype == reinterpret_cast<PyObject*>(&PyLong_Type) ||
                        dtype == reinterpret_cast<PyObject*>(&PyBool_Type);
    if (number) return Call(dtype, {value_});
    return PyType_Check(dtype) ? Call(dtype) : None();
  }

 private:
  ArrayRef MakeArray(const ArrayType& type) const {
    const Shape shape = only_width_ ? array::ShapeForWidth(type, shape_[0]) : shape_;
    ArrayRef result;
    const bool has_unit =
        type.kind() == array::Kind::kComplex || type.kind() == array::Kind::kQuaternion;
    if (IsNumber(value_) && !has_unit) {
      result = array::Full(type, ToElement(type.element(), value_), shape);
    } else {
      result = array::Full(type, 0, shape);
      const bool spreads = type.kind() == array::Kind::kMatrix;
      array::Fill(call_, *result, *Construct(spreads ? type.plain() : type, value_));
    }
    if (opaque_) MakeOpaque(*result);
    return result;
  }

  absl::string_view call_;
  PyObject* value_;
  bool opaque_;
  Shape shape_;
  bool only_width_;
};

}  // namespace

void FillConstructorSlots(PyTypeObject& type) {
  type.tp_vectorcall = &CallClass;
  type.tp_init = &Initialize;
}

Object Full(absl::string_view call, PyObject* dtype, PyObject* value, PyObject* shape) {
  return Filler(call, value, shape).Make(dtype);
}

Object Opaque(PyObject* dtype, PyObject* value, PyObject* shape, PyObject* tree) {
  constexpr absl::string_view kCall = "tracejit.opaque()";
  if ((dtype == nullptr) == (tree == nullptr) || (tree != nullptr && value != nullptr)) {
    Fail(ErrorKind::kType, kCall, ": give either a type and a value, or one array or PyTree.");
  }
  if (value != nullptr) return Filler(kCall, value, shape, true).Make(dtype);
  return MapArrays(kCall, dtype != nullptr ? dtype : tree, [](PyObject* object) {
    ArrayRef copy = array::Convert(Unwrap(object), Unwrap(object).type());
    MakeOpaque(*copy);
    return WrapLike(object, std::move(copy));
  });
}

Object Arange(PyObject* dtype, PyObject* start, PyObject* stop, PyObject* step, PyObject* size) {
  const ArrayType& type = RequireType("arange", dtype);
  if ((size != Py_None) == (start != Py_None || stop != Py_None)) {
    Fail(ErrorKind::kType, "tracejit.arange(): give either a size, or a start and a stop.");
  }
  const int64_t first = start != Py_None && stop != Py_None ? AsInt(start) : 0;
  const int64_t end = AsInt(size != Py_None ? size : stop != Py_None ? stop : start);
  return WrapLike(dtype, array::Arange(type, first, end, step != Py_None ? AsInt(step) : 1));
}

int64_t Width(Objects trees) {
  uint32_t width = 1;
  // Arrays of numbers have no lanes. Their last axis counts only if nothing else has any.
  int64_t without_lanes = 0;
  bool has_lanes = false;
  for (PyObject* tree : trees) {
    VisitZipped("tracejit.width()", {tree}, [&](Leaves leaves) {
      if (!IsArray(leaves[0])) {
        without_lanes = std::max<int64_t>(without_lanes, 1);
        return;
      }
      const Array& array = Unwrap(leaves[0]);
      if (array.type().leaf().is_number()) {
        without_lanes = array::ShapeOf(array).back();
      } else {
        has_lanes = true;
        width = trace::CommonWidth("width", width, array::Width(array));
      }
    });
  }
  return has_lanes ? width : without_lanes;
}

}  // namespace tracejit::python
