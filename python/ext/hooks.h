// Behaviour of the array classes that other binding files supply, from their Bind function.
//
// Plain methods and properties, such as `grad` or `__dlpack__`, need no hook: define them on
// ArrayBase() as types/bind.cc does, or assign them to `_core.ArrayBase` in Python.

#ifndef PYTHON_EXT_HOOKS_H_
#define PYTHON_EXT_HOOKS_H_

#include "array/core/array.h"
#include "array/core/array_type.h"
#include "python/ext/object.h"

namespace tracejit::python {

struct ArrayHooks {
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

#endif  // PYTHON_EXT_HOOKS_H_
