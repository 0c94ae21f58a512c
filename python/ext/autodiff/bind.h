// Binds stored gradients, derivatives of functions, and custom rules.

#ifndef PYTHON_EXT_AUTODIFF_BIND_H_
#define PYTHON_EXT_AUTODIFF_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindAutodiff(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_BIND_H_
