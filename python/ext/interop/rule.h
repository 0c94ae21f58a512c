// Puts the results of other libraries on the tape, with a Python function for their derivatives.

#ifndef PYTHON_EXT_INTEROP_RULE_H_
#define PYTHON_EXT_INTEROP_RULE_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindForeignRule(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_INTEROP_RULE_H_
