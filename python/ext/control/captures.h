// Finds the arrays that a symbolic loop changes in place, although they are not in its state.

#ifndef PYTHON_EXT_CONTROL_CAPTURES_H_
#define PYTHON_EXT_CONTROL_CAPTURES_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindCaptures(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_CAPTURES_H_
