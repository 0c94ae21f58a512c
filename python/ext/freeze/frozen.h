// What tracejit.freeze() and tracejit.explain() need of the libraries.

#ifndef PYTHON_EXT_FREEZE_FROZEN_H_
#define PYTHON_EXT_FREEZE_FROZEN_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindFreezing(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_FREEZE_FROZEN_H_
