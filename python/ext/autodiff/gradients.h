// Binds stored gradients and their traversals, on PyTrees.

#ifndef PYTHON_EXT_AUTODIFF_GRADIENTS_H_
#define PYTHON_EXT_AUTODIFF_GRADIENTS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindGradients(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_GRADIENTS_H_
