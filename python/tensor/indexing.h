// Binds the indexing of tensors and flat arrays.

#ifndef PYTHON_TENSOR_INDEXING_H_
#define PYTHON_TENSOR_INDEXING_H_

#include "python/object.h"

namespace tracejit::python {

void BindIndexing(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_TENSOR_INDEXING_H_
