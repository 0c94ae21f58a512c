// Behaviour of the array classes that other binding files supply, from their Bind function.
//
// Plain methods and properties, such as `grad` or `__dlpack__`, need no hook: define them on
// ArrayBase() with python/function.h, or assign them to `_core.ArrayBase` in Python.

#ifndef PYTHON_HOOKS_H_
#define PYTHON_HOOKS_H_

#include "array/array.h"
#include "array/array_type.h"
#include "python/object.h"

namespace tracejit::python {

struct ArrayHooks {
  // `self[key]` and its assignment for a tensor, with any key but a mask (a Bool array or a bool).
  Object (*get_tensor_item)(PyObject* self, PyObject* key) = nullptr;
  void (*set_tensor_item)(PyObject* self, PyObject* key, PyObject* value) = nullptr;

  // The same for a flat array, with any key but a mask, an integer or a tuple.
  Object (*get_flat_item)(PyObject* self, PyObject* key) = nullptr;
  void (*set_flat_item)(PyObject* self, PyObject* key, PyObject* value) = nullptr;

  // `a @ b` and matmul(a, b) where either is a tensor.
  Object (*tensor_matmul)(PyObject* a, PyObject* b) = nullptr;

  // A copy of another library's tensor, as a tensor of any element type on the backend of `wanted`,
  // or null if `object` is no such thing. It is asked about objects that have `__dlpack__` and do
  // not offer the buffer protocol.
  array::ArrayRef (*import_tensor)(PyObject* object, const array::ArrayType& wanted) = nullptr;

  // The buffer protocol. Classes get these when they are made, which is after all Bind functions.
  getbufferproc get_buffer = nullptr;
  releasebufferproc release_buffer = nullptr;
};

inline constinit ArrayHooks array_hooks;

// Writes the text of symbolic print statements. Null while none is waiting.
inline constinit PyObject* output_hook = nullptr;

// For whatever evaluates or reads values for the user.
inline void WriteDelayedOutput() {
  if (output_hook != nullptr) Call(Borrow(output_hook).get());
}

}  // namespace tracejit::python

#endif  // PYTHON_HOOKS_H_
