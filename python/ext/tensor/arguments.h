// Arguments that several of the bindings in this folder take.

#ifndef PYTHON_EXT_TENSOR_ARGUMENTS_H_
#define PYTHON_EXT_TENSOR_ARGUMENTS_H_

#include "absl/strings/string_view.h"
#include "array/core/array.h"
#include "ir/base/op.h"
#include "python/ext/object.h"

namespace tracejit::python {

// From a member of the enum ReduceOp.
ReduceOp ToReduceOp(absl::string_view call, PyObject* op);

// From an integer or a sequence of them.
array::Shape ToAxes(absl::string_view call, PyObject* axes);

// Throws unless `mode` is left out, None, "evaluated" or "symbolic".
void CheckMode(absl::string_view call, PyObject* mode);

// The array of `object`. Throws unless it is a tensor or a flat array.
array::Array& RequireDense(absl::string_view call, PyObject* object);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_ARGUMENTS_H_
