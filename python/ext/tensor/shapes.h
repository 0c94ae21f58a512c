// Binds the functions that rearrange elements: reshaping, transposing, joining and sorting.

#ifndef PYTHON_EXT_TENSOR_SHAPES_H_
#define PYTHON_EXT_TENSOR_SHAPES_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindShapes(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_SHAPES_H_
