// The linear operations on tensors: matrix products, convolution and resampling.

#ifndef PYTHON_EXT_TENSOR_LINEAR_H_
#define PYTHON_EXT_TENSOR_LINEAR_H_

#include "python/ext/object.h"

namespace tracejit::python {

// matmul() where either operand is a tensor.
Object TensorMatmul(PyObject* a, PyObject* b, bool transpose_a = false, bool transpose_b = false);

// bind.cc documents these two.
Object Convolve(PyObject* source, PyObject* filter, PyObject* radius, PyObject* axis,
                PyObject* boundary, bool normalize, PyObject* mode);
Object Resample(PyObject* source, PyObject* shape, PyObject* filter, PyObject* radius,
                PyObject* boundary, PyObject* mode);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_LINEAR_H_
