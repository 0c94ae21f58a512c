// Binds the derivatives of functions, on PyTrees.

#ifndef PYTHON_EXT_AUTODIFF_TRANSFORMS_H_
#define PYTHON_EXT_AUTODIFF_TRANSFORMS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindTransforms(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_TRANSFORMS_H_
