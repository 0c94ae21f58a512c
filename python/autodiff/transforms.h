// Binds the derivatives of functions, on PyTrees.

#ifndef PYTHON_AUTODIFF_TRANSFORMS_H_
#define PYTHON_AUTODIFF_TRANSFORMS_H_

#include "python/object.h"

namespace tracejit::python {

void BindTransforms(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_AUTODIFF_TRANSFORMS_H_
