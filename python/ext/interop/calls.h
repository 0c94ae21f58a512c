// Binds interop/call/call.h, for functions that PyTorch and JAX call.

#ifndef PYTHON_EXT_INTEROP_CALLS_H_
#define PYTHON_EXT_INTEROP_CALLS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindForeignCalls(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_CALLS_H_
