// The parts in C++ of functions that have NumPy's names. The package documents them.

#ifndef PYTHON_EXT_TENSOR_TOOLBOX_H_
#define PYTHON_EXT_TENSOR_TOOLBOX_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "python/ext/object.h"

namespace tracejit::python {

// `shifts` has a pair of an axis and a distance for each.
Object Roll(PyObject* value, PyObject* shifts);
// `margins` has, for each axis, the two widths and then the two constants.
Object Pad(PyObject* value, PyObject* margins, absl::string_view mode);
Object BroadcastTo(PyObject* tensor, PyObject* shape);
Object SearchSorted(PyObject* sorted, PyObject* keys, bool right);
Object Einsum(absl::string_view call, absl::string_view subscripts, PyObject* operands);
Object Eye(PyObject* dtype, int64_t rows, int64_t columns, int64_t diagonal);
Object Modulo(PyObject* a, PyObject* b);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_TOOLBOX_H_
