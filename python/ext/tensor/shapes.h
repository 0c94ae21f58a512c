// Rearranges elements: reshaping, transposing, joining and sorting. bind.cc documents each
// function.

#ifndef PYTHON_EXT_TENSOR_SHAPES_H_
#define PYTHON_EXT_TENSOR_SHAPES_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "python/ext/object.h"

namespace tracejit::python {

Object Ravel(PyObject* value, PyObject* order);
Object Unravel(PyObject* dtype, PyObject* flat, PyObject* order);
Object Reshape(PyObject* dtype, PyObject* value, PyObject* shape, PyObject* order, bool shrink);
Object Concatenate(absl::string_view call, PyObject* arrays, PyObject* axis);
Object Permute(absl::string_view call, PyObject* tensor, PyObject* axes);
Object Replicate(absl::string_view call, PyObject* value, PyObject* axis, PyObject* tiles,
                 PyObject* repeats);
Object Sort(PyObject* value, std::optional<int64_t> axis, bool descending);
Object Argsort(PyObject* value, std::optional<int64_t> axis, bool descending);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_SHAPES_H_
