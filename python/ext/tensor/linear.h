// Binds the linear operations on tensors: matrix products, convolution and resampling.

#ifndef PYTHON_EXT_TENSOR_LINEAR_H_
#define PYTHON_EXT_TENSOR_LINEAR_H_

#include "python/ext/object.h"

namespace tracejit::python {

// matmul() where either operand is a tensor.
Object TensorMatmul(PyObject* a, PyObject* b, bool transpose_a = false, bool transpose_b = false);

void BindLinearOperations(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_LINEAR_H_
