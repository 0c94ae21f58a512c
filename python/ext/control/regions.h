// Binds the drivers of loops and branches, and local arrays.

#ifndef PYTHON_EXT_CONTROL_REGIONS_H_
#define PYTHON_EXT_CONTROL_REGIONS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindRegions(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_REGIONS_H_
