// Binds the scopes that suspend, resume and isolate differentiation.

#ifndef PYTHON_EXT_AUTODIFF_SCOPES_H_
#define PYTHON_EXT_AUTODIFF_SCOPES_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindGradientScopes(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_SCOPES_H_
