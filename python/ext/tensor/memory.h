// Binds gathers, scatters and atomic updates.

#ifndef PYTHON_EXT_TENSOR_MEMORY_H_
#define PYTHON_EXT_TENSOR_MEMORY_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindMemoryOperations(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_MEMORY_H_
