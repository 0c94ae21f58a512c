// Binds the private arrays of each lane, which the class Local keeps in arrays of its own.

#ifndef PYTHON_CONTROL_LOCALS_H_
#define PYTHON_CONTROL_LOCALS_H_

#include "python/object.h"

namespace tracejit::python {

void BindLocals(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_CONTROL_LOCALS_H_
