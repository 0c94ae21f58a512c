// Binds interop/call.h, for functions that PyTorch and JAX call.

#ifndef PYTHON_INTEROP_CALLS_H_
#define PYTHON_INTEROP_CALLS_H_

#include "python/object.h"

namespace tracejit::python {

void BindForeignCalls(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_INTEROP_CALLS_H_
