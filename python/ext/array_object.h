// The Python objects that hold arrays, and the classes that stand for array types.

#ifndef PYTHON_EXT_ARRAY_OBJECT_H_
#define PYTHON_EXT_ARRAY_OBJECT_H_

#include <utility>

#include "absl/strings/string_view.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/type.h"
#include "python/ext/object.h"

namespace tracejit::python {

struct ArrayObject {
  PyObject_HEAD array::Array*
      array;  // A counted reference, never null. Several objects may share it.
  PyObject* weak_references;
};

// The class of an array class.
struct ArrayClass {
  PyHeapTypeObject heap_type;
  const array::ArrayType* type;  // Null for ArrayBase.
};

namespace internal {
extern PyTypeObject* array_metaclass;
}  // namespace internal

// The base of all array classes.
PyTypeObject* ArrayBase();
// Makes that class, once. `fill_slots` gives it the behaviour that all arrays share.
void CreateArrayBase(void (*fill_slots)(PyTypeObject& type));

// The class for `type`, which is made on first use. For a number it is float, int or bool.
PyTypeObject* ClassOf(const array::ArrayType& type);

// The type that the class `object` stands for, as do its subclasses. Null for any other object.
inline const array::ArrayType* TypeOfClass(PyObject* object) {
  PyTypeObject* metaclass = Py_TYPE(object);
  if (metaclass != internal::array_metaclass &&
      (metaclass == &PyType_Type || !PyType_Check(object) ||
       PyType_IsSubtype(metaclass, internal::array_metaclass) == 0)) {
    return nullptr;
  }
  return reinterpret_cast<ArrayClass*>(object)->type;
}
// The same for a `dtype` argument, which may also be float (Float64), int (Int64) or bool: those
// give number types. Throws, naming `call`, for anything else.
const array::ArrayType& RequireType(absl::string_view call, PyObject* dtype);

inline bool IsArray(PyObject* object) {
  return TypeOfClass(reinterpret_cast<PyObject*>(Py_TYPE(object))) != nullptr;
}
// The array of an object for which IsArray holds.
inline array::Array& Unwrap(PyObject* object) {
  return *reinterpret_cast<ArrayObject*>(object)->array;
}
inline array::Array* UnwrapOrNull(PyObject* object) {
  return IsArray(object) ? &Unwrap(object) : nullptr;
}
// Throws, naming `call`, unless `object` is an array.
array::Array& RequireArray(absl::string_view call, PyObject* object);

// An object that shares the slots of `array`. A number becomes a float, an int or a bool.
Object Wrap(array::ArrayRef array);
// The same, as an instance of the class `like`, or of the class of the array `like`, if that stands
// for the array's type. This is how results keep a user's subclass.
Object WrapLike(PyObject* like, array::ArrayRef array);
// Wrap(MakeLeaf(type, value)), but faster.
Object WrapLeaf(const array::ArrayType& type, ad::Value&& value);
// The same for MakeTensor. `value` must have a lane for each element.
Object WrapTensor(const array::ArrayType& type, array::Shape&& shape, ad::Value&& value);

// One element as a float, an int or a bool.
Object WrapElement(Type type, Bits bits);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_ARRAY_OBJECT_H_
