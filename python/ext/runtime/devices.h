// Binds devices, their threads and their caches.

#ifndef PYTHON_EXT_RUNTIME_DEVICES_H_
#define PYTHON_EXT_RUNTIME_DEVICES_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindDevices(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_DEVICES_H_
