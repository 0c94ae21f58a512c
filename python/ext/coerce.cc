#include "python/ext/coerce.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/layout.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "python/ext/array_object.h"
#include "python/ext/hooks.h"
#include "python/ext/host_array.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::Kind;
using array::Shape;

// kBools, kInts or kFloats for a number.
std::optional<TypeClass> NumberClass(PyObject* object) {
  if (PyLong_Check(object)) return PyBool_Check(object) ? kBools : kInts;
  if (PyFloat_Check(object)) return kFloats;
  // By name, so that NumPy need not be imported.
  for (PyTypeObject* cls = Py_TYPE(object); cls != nullptr; cls = cls->tp_base) {
    absl::string_view name = cls->tp_name;
    if (!absl::StartsWith(name, "numpy.")) break;
    name.remove_prefix(6);
    if (name == "floating") return kFloats;
    if (name == "integer") return kInts;
    if (name == "bool" || name == "bool_") return kBools;
  }
  return std::nullopt;
}

bool IsList(PyObject* object) {
  return PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object);
}

bool HasAttribute(PyObject* object, const char* name) {
  return PyObject_HasAttrString(reinterpret_cast<PyObject*>(Py_TYPE(object)), name) != 0;
}

// JAX's arrays have the protocol, but refuse it for bfloat16 and on a GPU.
bool OffersBuffer(PyObject* object) {
  if (PyObject_CheckBuffer(object) == 0) return false;
  const Object view = Object::Steal(PyMemoryView_FromObject(object));
  if (!view) PyErr_Clear();
  return static_cast<bool>(view);
}

// Another library's tensor, if `object` is one that does not offer a buffer.
ArrayRef ImportTensor(PyObject* object, const ArrayType& wanted) {
  if (array_hooks.import_tensor == nullptr || !HasAttribute(object, "__dlpack__") ||
      OffersBuffer(object)) {
    return nullptr;
  }
  return array_hooks.import_tensor(object, wanted);
}

// `object`, or its NumPy form if it has one but offers no buffer.
Object WithBuffer(PyObject* object) {
  if (PyObject_CheckBuffer(object) != 0 || !HasAttribute(object, "__array__"))
    return Borrow(object);
  return Call(GetAttr(object, "__array__").get());
}

ad::Value FromBits(const ArrayType& type, absl::Span<const Bits> elements) {
  const uint32_t width = trace::CheckedWidth(elements.size());
  if (width <= 1) {
    return trace::Literal(type.backend(), type.element(), width == 0 ? 0 : elements[0], width);
  }
  return runtime::Upload(type.backend(), type.element(), width, [&](void* target) {
    const size_t size = SizeOf(type.element());
    for (size_t i = 0; i < elements.size(); ++i) {
      std::memcpy(static_cast<char*>(target) + i * size, &elements[i], size);
    }
  });
}

ArrayRef ConstructAt(const ArrayType& type, PyObject* object, int depth);

// Stacks items of one shape along a new first axis.
ArrayRef TensorFromItems(const ArrayType& type, absl::Span<const Object> items, int depth) {
  if (depth >= array::kMaxRank) {
    Fail(ErrorKind::kType, type.FullName(), "(): the input is nested more than ", array::kMaxRank,
         " levels deep, or contains itself.");
  }
  Shape shape;
  std::vector<ad::Value> parts;
  for (const Object& item : items) {
    const ArrayRef part = ConstructAt(type, item.get(), depth + 1);
    if (!parts.empty() && part->shape != shape) {
      Fail(ErrorKind::kType, type.FullName(), "(): the input is ragged: item ", parts.size(),
           " has the shape ", array::ShapeText(part->shape), ", and those before it ",
           array::ShapeText(shape), ".");
    }
    shape = part->shape;
    parts.push_back(part->storage().value);
  }
  shape.insert(shape.begin(), std::ssize(items));
  return array::MakeTensor(type, std::move(shape), array::JoinValues(type, parts));
}

// Appends the numbers in regularly nested lists. Returns false if it meets anything else.
bool CollectNumbers(Type element, PyObject* object, size_t axis, Shape& shape,
                    std::vector<Bits>& elements) {
  if (!IsList(object)) {
    if (axis != shape.size() || !IsNumber(object)) return false;
    elements.push_back(ToElement(element, object));
    return true;
  }
  const std::vector<Object> items = Items(object);
  if (axis == shape.size() && elements.empty() && axis < array::kMaxRank) {
    shape.push_back(std::ssize(items));
  }
  return axis < shape.size() && shape[axis] == std::ssize(items) &&
         std::ranges::all_of(
             items,
             [&](const Object& item) {
               return CollectNumbers(element, item.get(), axis + 1, shape, elements);
             });
}

// One element from a number, from a buffer of rank 0, or from another object with `__float__`.
std::optional<Bits> ItemElement(Type element, PyObject* item) {
  if (IsNumber(item)) return ToElement(element, item);
  if (IsArray(item)) return std::nullopt;
  if (HostArray host(item); host) {
    if (!host.shape().empty()) return std::nullopt;
    return host.ToArray(ArrayType::Number(element))->value.var().literal();
  }
  if (!IsFloat(element) || !HasAttribute(item, "__float__") || PyObject_CheckBuffer(item) != 0) {
    return std::nullopt;
  }
  return FromDouble(element, AsDouble(item));
}

ArrayRef FlatFromItems(const ArrayType& type, absl::Span<const Object> items) {
  std::vector<Bits> elements;
  elements.reserve(items.size());
  for (const Object& item : items) {
    const std::optional<Bits> element = ItemElement(type.element(), item.get());
    if (!element) {
      Fail(ErrorKind::kType, type.FullName(), "(): item ", elements.size(), " is a ",
           TypeName(item.get()),
           ", not a number. Use a vector or a tensor type for nested input, and concat() to join "
           "arrays.");
    }
    elements.push_back(*element);
  }
  return array::MakeLeaf(type, FromBits(type, elements));
}

ArrayRef FromItems(const ArrayType& type, absl::Span<const Object> items, int depth) {
  if (type.is_tensor()) return TensorFromItems(type, items, depth);
  if (type.is_flat()) return FlatFromItems(type, items);
  if (type.is_number()) {
    Fail(ErrorKind::kType, "tracejit: expected one ", Name(type.element()),
         " number, but got a sequence of ", items.size(), ".");
  }
  const int size = type.dims()[0];
  if (size == array::kDynamic || size == std::ssize(items)) {
    return array::Generate(type, items.size(),
                           [&](size_t i) { return Construct(type.child(), items[i].get()); });
  }
  if (type.kind() == Kind::kMatrix && size * size == std::ssize(items)) {
    return array::Generate(type, size, [&](size_t row) {
      return FromItems(type.child(), items.subspan(row * size, size), 0);
    });
  }
  Fail(ErrorKind::kType, type.FullName(), "(): needs ", size, " entries, but got ", items.size(),
       ". Give one value for each entry, or a single one for all.");
}

ArrayRef FromNumber(const ArrayType& type, PyObject* number) {
  const Var value =
      trace::Literal(type.backend(), type.element(), ToElement(type.element(), number));
  if (type.is_tensor()) return array::MakeTensor(type, {}, value);
  if (type.is_leaf()) return array::MakeLeaf(type, value);
  return array::Convert(*array::MakeLeaf(type.WithShape(Kind::kNumber), value), type);
}

// Whether a foreign array of real numbers gives the lanes of a complex `type`, and not its parts.
bool GivesRealLanes(const ArrayType& type, const Shape& shape) {
  return type.kind() == Kind::kComplex && type.is_jit() && shape.size() == 1;
}

ArrayRef ConstructAt(const ArrayType& type, PyObject* object, int depth) {
  if (IsArray(object)) return array::Convert(Unwrap(object), type);
  if (IsNumber(object)) return FromNumber(type, object);
  if (IsList(object)) {
    Shape shape;
    std::vector<Bits> elements;
    if (type.is_tensor() && CollectNumbers(type.element(), object, 0, shape, elements) &&
        elements.size() == array::ElementCount(shape)) {
      return array::MakeTensor(type, std::move(shape), FromBits(type, elements));
    }
    return FromItems(type, Items(object), depth);
  }
  if (PyComplex_Check(object) && type.kind() == Kind::kComplex) {
    return FromItems(
        type, {NewFloat(PyComplex_RealAsDouble(object)), NewFloat(PyComplex_ImagAsDouble(object))},
        0);
  }
  // One of our own objects that stands for a tensor, such as a view of a matrix.
  if (HasAttribute(object, "_as_tensor")) {
    const Object tensor = Call(GetAttr(object, "_as_tensor").get());
    return array::Convert(RequireArray(type.FullName(), tensor.get()), type);
  }
  if (const ArrayRef tensor = ImportTensor(object, type)) {
    return array::Convert(GivesRealLanes(type, tensor->shape) ? tensor->storage() : *tensor, type);
  }
  const Object source = WithBuffer(object);
  if (HostArray host(source.get()); host) {
    if (host.is_complex() || !GivesRealLanes(type, host.shape())) return host.ToArray(type);
    return array::Convert(*host.ToArray(type.leaf()), type);
  }

  const bool iterable =
      Py_TYPE(source.get())->tp_iter != nullptr || PySequence_Check(source.get()) != 0;
  if (!iterable || PyUnicode_Check(object) || PyBytes_Check(object) || PyDict_Check(object)) {
    Fail(ErrorKind::kType, type.is_number() ? "tracejit" : type.FullName() + "()",
         ": cannot convert a ", TypeName(object), ". Give numbers, sequences or arrays.");
  }
  return FromItems(type, Items(source.get()), depth);
}

// What the operands of an operation that are not arrays ask of its type.
struct Demands {
  const ArrayType* leaves = nullptr;  // Of the arrays and buffers in and among them.
  TypeClass numbers = kBools;         // The widest class of Python number.
  bool complex = false;
  Shape shape;  // Of the deepest one.

  void Include(const ArrayType& leaf, absl::string_view call) {
    leaves = leaves == nullptr ? &leaf : &array::Promote(call, *leaves, leaf);
  }
  void Reach(size_t axis, absl::Span<const int64_t> sizes) {
    for (size_t i = shape.size() - axis; i < sizes.size(); ++i) shape.push_back(sizes[i]);
  }

  // Returns false if `object` is nothing like an array.
  bool Add(absl::string_view call, PyObject* object, size_t axis) {
    if (const std::optional<TypeClass> kind = NumberClass(object)) {
      numbers = std::max(numbers, *kind);
      return true;
    }
    if (IsList(object)) {
      if (axis >= array::kMaxRank) {
        Fail(ErrorKind::kRuntime, array::CallText(call), ": an operand is nested more than ",
             array::kMaxRank, " levels deep, or contains itself.");
      }
      const std::vector<Object> items = Items(object);
      Reach(axis, {std::ssize(items)});
      return std::ranges::all_of(
          items, [&](const Object& item) { return Add(call, item.get(), axis + 1); });
    }
    if (PyComplex_Check(object)) {
      numbers = kFloats;
      return complex = true;
    }
    const ArrayRef array = IsArray(object)
                               ? ArrayRef(&Unwrap(object))
                               : ImportTensor(object, ArrayType::Number(Type::kFloat32));
    if (array) {
      const ArrayType& type = array->type();
      Include(type.WithShape(Kind::kNumber), call);
      Reach(axis, array::ShapeOf(*array));
      return true;
    }
    const HostArray host(WithBuffer(object).get());
    if (!host) return false;
    if (host.shape().empty() && IsFloat(host.element())) {
      numbers = kFloats;
    } else {
      Include(ArrayType::Number(host.element()), call);
    }
    complex |= host.is_complex();
    Reach(axis, host.shape());
    return true;
  }
};

// The structure that has room for operands of `shape`.
const ArrayType* Deepen(const ArrayType& type, const Shape& shape) {
  if (type.is_tensor() || shape.size() <= static_cast<size_t>(type.depth())) return &type;
  const size_t levels = shape.size() - (type.is_jit() ? 1 : 0);
  if (type.is_number() && levels == 1) return &type.flat();
  if (type.is_number() || levels > array::kMaxNesting) return &type.tensor();
  if (type.is_nested()) return &type;
  absl::InlinedVector<int, array::kMaxNesting> dims;
  for (size_t i = 0; i < levels; ++i) {
    dims.push_back(shape[i] <= 4 ? static_cast<int>(shape[i]) : array::kDynamic);
  }
  return &type.WithShape(Kind::kVector, dims);
}

}  // namespace

bool IsNumber(PyObject* object) { return NumberClass(object).has_value(); }

Bits ToElement(Type type, PyObject* number) {
  if (PyFloat_CheckExact(number)) return FromDouble(type, PyFloat_AS_DOUBLE(number));
  if (type == Type::kBool) return AsBool(number) ? 1 : 0;
  if (NumberClass(number) != kInts) return FromDouble(type, AsDouble(number));

  const Object integer = Own(PyNumber_Index(number));
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.get(), &overflow);
  if (IsFloat(type))
    return overflow == 0 ? FromInt(type, value) : FromDouble(type, AsDouble(number));
  const Bits bits = FromInt(type, value);
  if (overflow == 0 && ToInt(type, bits) == value && (value >= 0 || IsSignedInt(type))) return bits;
  if (overflow > 0 && type == Type::kUInt64) {
    const uint64_t large = PyLong_AsUnsignedLongLong(integer.get());
    if (PyErr_Occurred() == nullptr) return large;
    PyErr_Clear();
  }
  Fail(ErrorKind::kType, "tracejit: ", Name(type), " cannot hold the integer ", Repr(integer.get()),
       ". Use a wider or a signed type.");
}

ArrayRef Construct(const ArrayType& type, PyObject* object) { return ConstructAt(type, object, 0); }

ArrayRef Construct(const ArrayType& type, absl::Span<PyObject* const> arguments) {
  if (arguments.empty()) return array::Default(type);
  if (arguments.size() == 1) return Construct(type, arguments[0]);
  absl::InlinedVector<Object, 4> items;
  for (PyObject* argument : arguments) items.push_back(Borrow(argument));
  return FromItems(type, items, 0);
}

ArrayRef Coerce(const ArrayType& type, PyObject* object) {
  return IsArray(object) ? array::Coerce(Unwrap(object), type) : Construct(type, object);
}

ad::Value CoerceValue(const ArrayType& type, PyObject* object) {
  if (IsArray(object) && Unwrap(object).type() == type) return Unwrap(object).value;
  return Construct(type, object)->value;
}

const ArrayType* TryCommonType(absl::string_view call, absl::Span<PyObject* const> operands) {
  const ArrayType* type = nullptr;
  Demands demands;
  for (PyObject* operand : operands) {
    if (const Array* array = UnwrapOrNull(operand)) {
      type = type == nullptr ? &array->type() : &array::Promote(call, *type, array->type());
    } else if (!demands.Add(call, operand, 0)) {
      return nullptr;
    }
  }
  if (demands.leaves != nullptr) {
    type = type == nullptr ? demands.leaves : &array::Promote(call, *type, *demands.leaves);
  }
  const bool narrow = type != nullptr;
  if (type == nullptr) type = &ArrayType::Number(Type::kBool);
  if (demands.numbers == kFloats && !IsFloat(type->element())) {
    type = &type->WithElement(narrow ? Type::kFloat32 : Type::kFloat64);
  } else if (demands.numbers == kInts && type->element() == Type::kBool) {
    type = &type->WithElement(narrow ? Type::kInt32 : Type::kInt64);
  }
  if (demands.complex && type->is_leaf()) return &type->WithShape(Kind::kComplex, {2});
  return Deepen(*type, demands.shape);
}

const ArrayType& CommonType(absl::string_view call, absl::Span<PyObject* const> operands) {
  if (const ArrayType* type = TryCommonType(call, operands)) return *type;
  std::string names;
  for (PyObject* operand : operands)
    absl::StrAppend(&names, names.empty() ? "" : ", ", TypeName(operand));
  Fail(ErrorKind::kType, array::CallText(call),
       ": needs arrays, numbers or sequences of them, not (", names, ").");
}

ArrayRef ToArray(absl::string_view call, PyObject* object) {
  return IsArray(object) ? ArrayRef(&Unwrap(object))
                         : Construct(CommonType(call, {object}), object);
}

Shape ToShape(absl::string_view call, PyObject* object) {
  const auto size_of = [&](PyObject* item) {
    if (PyIndex_Check(item) == 0) {
      Fail(ErrorKind::kType, array::CallText(call),
           ": a shape is an integer or a sequence of integers, and cannot have a ", TypeName(item),
           ".");
    }
    return AsInt(item);
  };
  if (PyLong_Check(object) || PySequence_Check(object) == 0) return {size_of(object)};
  Shape shape;
  for (const Object& item : Items(object)) shape.push_back(size_of(item.get()));
  return shape;
}

}  // namespace tracejit::python
