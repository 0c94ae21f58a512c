// Binds the indexing of tensors and flat arrays.

#ifndef PYTHON_TENSOR_INDEXING_H_
#define PYTHON_TENSOR_INDEXING_H_

#include "python/object.h"

namespace tracejit::python {

// `self[key]` and its assignment by NumPy's rules. The key is no mask (a Bool array or a bool).
Object GetSelection(PyObject* self, PyObject* key);
void SetSelection(PyObject* self, PyObject* key, PyObject* value);

void BindIndexing(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_TENSOR_INDEXING_H_
