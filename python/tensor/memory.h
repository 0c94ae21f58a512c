// Binds gathers, scatters and atomic updates.

#ifndef PYTHON_TENSOR_MEMORY_H_
#define PYTHON_TENSOR_MEMORY_H_

#include "python/object.h"

namespace tracejit::python {

void BindMemoryOperations(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_TENSOR_MEMORY_H_
