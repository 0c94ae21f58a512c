// The indexing of tensors and flat arrays.

#ifndef PYTHON_EXT_TENSOR_INDEXING_H_
#define PYTHON_EXT_TENSOR_INDEXING_H_

#include "python/ext/object.h"

namespace tracejit::python {

// `self[key]` and its assignment by NumPy's rules. The key is no mask (a Bool array or a bool).
Object GetSelection(PyObject* self, PyObject* key);
void SetSelection(PyObject* self, PyObject* key, PyObject* value);

Object SliceIndex(PyObject* dtype, PyObject* shape, PyObject* indices);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_INDEXING_H_
