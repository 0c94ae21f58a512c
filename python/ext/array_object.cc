#include "python/ext/array_object.h"

#include <array>
#include <cstddef>

#include "array/core/create.h"
#include "array/core/layout.h"
#include "backends/runtime/budget.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "python/ext/hooks.h"

namespace tracejit::python {

PyTypeObject* internal::array_metaclass = nullptr;

namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;

PyTypeObject* array_base = nullptr;

// Dead objects that still own an emptied array. Most results are dropped at once, so with these an
// operation allocates nothing here and changes no atomic counter. The GIL guards them.
struct Spares {
  std::array<ArrayObject*, 64> objects;
  size_t count;
};
constinit Spares spare_leaves = {};
constinit Spares spare_tensors = {};

PyObject* AsObject(void* object) { return static_cast<PyObject*>(object); }

void Deallocate(PyObject* self) {
  auto* object = reinterpret_cast<ArrayObject*>(self);
  PyTypeObject* cls = Py_TYPE(self);
  if (object->weak_references != nullptr) PyObject_ClearWeakRefs(self);
  Array* array = object->array;
  const bool is_tensor = array->type().is_tensor();
  if ((is_tensor ? array->storage().use_count() == 1 : array->type().is_flat()) &&
      array->type().binding == cls && array->use_count() == 1) {
    // This may run Python code, so it comes before the look at the spares.
    (is_tensor ? array->storage() : *array).value = {};
    Spares& spares = is_tensor ? spare_tensors : spare_leaves;
    if (spares.count < spares.objects.size()) {
      spares.objects[spares.count++] = object;
      Py_DECREF(cls);
      return;
    }
  }
  array->Release();
  cls->tp_free(self);
  Py_DECREF(cls);
}

// Does what MakeLeaf would with `value`, if it gives an object.
[[gnu::always_inline]] inline ArrayObject* TakeSpare(Spares& spares, const ArrayType& type,
                                                     const ad::Value& value) {
  if (type.binding == nullptr || type.backend() == BackendId::kCuda ||
      (value.tape() != nullptr && !type.differentiable())) {
    return nullptr;
  }
  runtime::EnforceBudget(value.var());
  return spares.count == 0 ? nullptr : spares.objects[--spares.count];
}

Object Revive(ArrayObject* object) {
  auto* cls = static_cast<PyTypeObject*>(object->array->type().binding);
  return Object::Steal(PyObject_Init(AsObject(object), cls));
}

Object Instantiate(PyTypeObject* cls, ArrayRef array) {
  Object object = Own(cls->tp_alloc(cls, 0));
  reinterpret_cast<ArrayObject*>(object.get())->array = array.Leak();
  return object;
}

PyObject* New(PyTypeObject* cls, PyObject* /*arguments*/, PyObject* /*keywords*/) {
  return Guard([&] {
    const ArrayType* type = TypeOfClass(AsObject(cls));
    if (type == nullptr) {
      Fail(ErrorKind::kType, "tracejit: ", cls->tp_name,
           " is abstract. Use or derive from a type such as tracejit.llvm.Float.");
    }
    return Instantiate(cls, array::Default(*type));
  });
}

// A user's subclass stands for the type of its base.
PyObject* NewSubclass(PyTypeObject* metaclass, PyObject* arguments, PyObject* keywords) {
  PyObject* cls = PyType_Type.tp_new(metaclass, arguments, keywords);
  if (cls != nullptr && PyObject_TypeCheck(cls, internal::array_metaclass)) {
    PyObject* bases = reinterpret_cast<PyTypeObject*>(cls)->tp_mro;
    const ArrayType*& type = reinterpret_cast<ArrayClass*>(cls)->type;
    for (Py_ssize_t i = 1; type == nullptr && i < PyTuple_GET_SIZE(bases); ++i) {
      type = TypeOfClass(PyTuple_GET_ITEM(bases, i));
    }
  }
  return cls;
}

// By hand, since a class statement would add garbage collection to instances, and before
// Python 3.12 a specification cannot name a metaclass.
PyTypeObject* BeginClass(const char* name, PyTypeObject* base) {
  PyTypeObject* metaclass = internal::array_metaclass;
  auto* heap =
      reinterpret_cast<PyHeapTypeObject*>(Own(metaclass->tp_alloc(metaclass, 0)).release());
  PyTypeObject* cls = &heap->ht_type;
  cls->tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HEAPTYPE | Py_TPFLAGS_BASETYPE;
  cls->tp_name = name;
  heap->ht_name = NewString(name).release();
  heap->ht_qualname = Py_NewRef(heap->ht_name);
  cls->tp_base = reinterpret_cast<PyTypeObject*>(Py_NewRef(base));
  cls->tp_basicsize = sizeof(ArrayObject);
  cls->tp_dealloc = &Deallocate;
  cls->tp_as_async = &heap->as_async;
  cls->tp_as_number = &heap->as_number;
  cls->tp_as_mapping = &heap->as_mapping;
  cls->tp_as_sequence = &heap->as_sequence;
  cls->tp_as_buffer = &heap->as_buffer;
  return cls;
}

void FinishClass(PyTypeObject* cls, absl::string_view module, absl::string_view doc) {
  Check(PyType_Ready(cls));
  Check(PyObject_SetAttrString(AsObject(cls), "__module__", NewString(module).get()));
  Check(PyObject_SetAttrString(AsObject(cls), "__doc__", NewString(doc).get()));
}

std::string Describe(const ArrayType& type) {
  const char* element = Name(type.element());
  if (type.is_tensor()) return absl::StrCat("An array of ", element, " values with any shape.");
  if (type.is_flat()) return absl::StrCat("A flat array of ", element, " values.");
  const std::string entry = type.child().is_number() ? element : type.child().name();
  switch (type.kind()) {
    case array::Kind::kComplex:
      return absl::StrCat("A complex number, whose real and imaginary parts are each a ", entry,
                          ".");
    case array::Kind::kQuaternion:
      return absl::StrCat("A quaternion x i + y j + z k + w, whose parts are each a ", entry, ".");
    case array::Kind::kMatrix:
      return absl::StrCat("A square matrix, whose rows are each an ", entry, ".");
    default:
      return absl::StrCat(
          "A vector of ",
          type.dims()[0] == array::kDynamic ? "any number of" : absl::StrCat(type.dims()[0]), " ",
          entry, " entries.");
  }
}

[[gnu::noinline]] PyTypeObject* MakeClass(const ArrayType& type) {
  if (type.is_number()) {
    if (IsFloat(type.element())) return &PyFloat_Type;
    return type.element() == Type::kBool ? &PyBool_Type : &PyLong_Type;
  }
  PyTypeObject* cls = BeginClass(type.name().c_str(), array_base);
  reinterpret_cast<ArrayClass*>(cls)->type = &type;
  cls->tp_vectorcall = array_base->tp_vectorcall;
  cls->tp_as_buffer->bf_getbuffer = array_hooks.get_buffer;
  cls->tp_as_buffer->bf_releasebuffer = array_hooks.release_buffer;
  FinishClass(cls, type.ModuleName(), Describe(type));
  // A garbage collection above may have let another thread get here first.
  if (type.binding == nullptr) type.binding = cls;
  return static_cast<PyTypeObject*>(type.binding);
}

}  // namespace

PyTypeObject* ArrayBase() { return array_base; }

void CreateArrayBase(void (*fill_slots)(PyTypeObject& type)) {
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(&NewSubclass)}, {}};
  PyType_Spec spec = {"tracejit.ArrayClass", sizeof(ArrayClass), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, slots};
  internal::array_metaclass = reinterpret_cast<PyTypeObject*>(
      Own(PyType_FromSpecWithBases(&spec, AsObject(&PyType_Type))).release());

  array_base = BeginClass("ArrayBase", &PyBaseObject_Type);
  array_base->tp_new = &New;
  array_base->tp_weaklistoffset = offsetof(ArrayObject, weak_references);
  fill_slots(*array_base);
  FinishClass(array_base, "tracejit",
              "The base of all array types: flat arrays, vectors, matrices, complex numbers, "
              "quaternions and tensors.");
}

PyTypeObject* ClassOf(const ArrayType& type) {
  return type.binding != nullptr ? static_cast<PyTypeObject*>(type.binding) : MakeClass(type);
}

const ArrayType& RequireType(absl::string_view call, PyObject* dtype) {
  if (const ArrayType* type = TypeOfClass(dtype)) return *type;
  if (dtype == AsObject(&PyFloat_Type)) return ArrayType::Number(Type::kFloat64);
  if (dtype == AsObject(&PyLong_Type)) return ArrayType::Number(Type::kInt64);
  if (dtype == AsObject(&PyBool_Type)) return ArrayType::Number(Type::kBool);
  Fail(ErrorKind::kType, array::CallText(call), ": expected an array type, such as Float, but got ",
       PyType_Check(dtype) ? "the class " : "an instance of ", TypeName(dtype), ".");
}

Array& RequireArray(absl::string_view call, PyObject* object) {
  if (IsArray(object)) return Unwrap(object);
  Fail(ErrorKind::kType, array::CallText(call), ": expected an array, but got ",
       PyType_Check(object) ? "the class " : "an instance of ", TypeName(object), ".");
}

Object Wrap(ArrayRef array) {
  const ArrayType& type = array->type();
  if (type.is_number()) return WrapElement(type.element(), array::ReadElement(array->value, 0));
  return Instantiate(ClassOf(type), std::move(array));
}

Object WrapLike(PyObject* like, ArrayRef array) {
  PyObject* cls = PyType_Check(like) ? like : AsObject(Py_TYPE(like));
  if (TypeOfClass(cls) != &array->type()) return Wrap(std::move(array));
  return Instantiate(reinterpret_cast<PyTypeObject*>(cls), std::move(array));
}

Object WrapLeaf(const ArrayType& type, ad::Value&& value) {
  ArrayObject* object = TakeSpare(spare_leaves, type, value);
  if (object == nullptr) return Wrap(array::MakeLeaf(type, std::move(value)));
  object->array->Reuse(type, std::move(value));
  return Revive(object);
}

Object WrapTensor(const ArrayType& type, array::Shape&& shape, ad::Value&& value) {
  ArrayObject* object = TakeSpare(spare_tensors, type, value);
  if (object == nullptr) return Wrap(array::MakeTensor(type, std::move(shape), std::move(value)));
  object->array->Reuse(type, {});
  object->array->storage().Reuse(type.child(), std::move(value));
  object->array->shape = std::move(shape);
  return Revive(object);
}

Object WrapElement(Type type, Bits bits) {
  if (IsFloat(type)) return NewFloat(ToDouble(type, bits));
  if (IsSignedInt(type)) return NewInt(ToInt(type, bits));
  return type == Type::kBool ? NewBool(bits != 0) : Own(PyLong_FromUnsignedLongLong(bits));
}

}  // namespace tracejit::python
