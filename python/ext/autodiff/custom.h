// Binds operations whose derivatives come from Python callbacks.

#ifndef PYTHON_EXT_AUTODIFF_CUSTOM_H_
#define PYTHON_EXT_AUTODIFF_CUSTOM_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindCustom(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_CUSTOM_H_
