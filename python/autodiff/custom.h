// Binds operations whose derivatives come from Python callbacks.

#ifndef PYTHON_AUTODIFF_CUSTOM_H_
#define PYTHON_AUTODIFF_CUSTOM_H_

#include "python/object.h"

namespace tracejit::python {

void BindCustom(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_AUTODIFF_CUSTOM_H_
