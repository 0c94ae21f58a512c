// The list of what the extension holds.

#ifndef PYTHON_EXT_BINDINGS_H_
#define PYTHON_EXT_BINDINGS_H_

#include "python/ext/object.h"

namespace tracejit::python {

// Calls each binding file's Bind function.
void BindAll(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_BINDINGS_H_
