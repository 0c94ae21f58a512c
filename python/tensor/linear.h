// Binds the linear operations on tensors: matrix products, convolution and resampling.

#ifndef PYTHON_TENSOR_LINEAR_H_
#define PYTHON_TENSOR_LINEAR_H_

#include "python/object.h"

namespace tracejit::python {

void BindLinearOperations(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_TENSOR_LINEAR_H_
