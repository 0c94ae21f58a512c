#include "python/ext/loader.h"

#include <tracejit/version.h>

PyMODINIT_FUNC PyInit__core() {
  const char* fault = nullptr;
  PyObject* module = tracejit_start_bindings(TRACEJIT_INTERFACE, &fault);
  if (fault != nullptr)
    PyErr_Format(PyExc_ImportError, "tracejit " TRACEJIT_INTERFACE ": %s", fault);
  return module;
}
