// Binds stored gradients and their traversals, on PyTrees.

#ifndef PYTHON_AUTODIFF_GRADIENTS_H_
#define PYTHON_AUTODIFF_GRADIENTS_H_

#include "python/object.h"

namespace tracejit::python {

void BindGradients(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_AUTODIFF_GRADIENTS_H_
