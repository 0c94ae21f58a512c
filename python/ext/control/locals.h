// Binds the private arrays of each lane, which the class Local keeps in arrays of its own.

#ifndef PYTHON_EXT_CONTROL_LOCALS_H_
#define PYTHON_EXT_CONTROL_LOCALS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindLocals(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_LOCALS_H_
