// Binds the operations on whole arrays: scans, shapes, filters and memory accesses.

#ifndef PYTHON_EXT_TENSOR_BIND_H_
#define PYTHON_EXT_TENSOR_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindTensors(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_BIND_H_
