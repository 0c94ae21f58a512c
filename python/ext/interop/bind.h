// Binds the exchange of tensors and of calls with other libraries.

#ifndef PYTHON_EXT_INTEROP_BIND_H_
#define PYTHON_EXT_INTEROP_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindInterop(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_BIND_H_
