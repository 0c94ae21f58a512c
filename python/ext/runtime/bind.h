// Binds evaluation and its flags, and devices with their threads and caches.

#ifndef PYTHON_EXT_RUNTIME_BIND_H_
#define PYTHON_EXT_RUNTIME_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindRuntime(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_BIND_H_
