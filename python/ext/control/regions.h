// Binds the steps of loops and branches, which the package's control flow is built from.

#ifndef PYTHON_EXT_CONTROL_REGIONS_H_
#define PYTHON_EXT_CONTROL_REGIONS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindRegions(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_REGIONS_H_
