// The constructors of the array classes, and the functions that create and measure arrays. bind.cc
// documents each function.

#ifndef PYTHON_EXT_TYPES_CREATION_H_
#define PYTHON_EXT_TYPES_CREATION_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "python/ext/object.h"

namespace tracejit::python {

void FillConstructorSlots(PyTypeObject& type);

Object Full(absl::string_view call, PyObject* dtype, PyObject* value, PyObject* shape);
// `dtype`, `value` and `tree` are null if they were left out.
Object Opaque(PyObject* dtype, PyObject* value, PyObject* shape, PyObject* tree);
Object Arange(PyObject* dtype, PyObject* start, PyObject* stop, PyObject* step, PyObject* size);
int64_t Width(absl::Span<PyObject* const> trees);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_CREATION_H_
