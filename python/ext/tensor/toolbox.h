// The parts in C++ of functions that have NumPy's names. The package documents them.

#ifndef PYTHON_EXT_TENSOR_TOOLBOX_H_
#define PYTHON_EXT_TENSOR_TOOLBOX_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "python/ext/object.h"

namespace tracejit::python {

Object BroadcastTo(PyObject* tensor, PyObject* shape);
Object SearchSorted(PyObject* sorted, PyObject* keys, bool right);
Object Einsum(absl::string_view call, absl::string_view subscripts, PyObject* operands);
Object Eye(PyObject* dtype, int64_t rows, int64_t columns, int64_t diagonal);
Object Modulo(PyObject* a, PyObject* b);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_TOOLBOX_H_
