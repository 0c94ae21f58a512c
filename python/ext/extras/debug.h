// Labels, listings, log levels, source locations, and what symbolic printing needs.

#ifndef PYTHON_EXT_EXTRAS_DEBUG_H_
#define PYTHON_EXT_EXTRAS_DEBUG_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindDebug(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_DEBUG_H_
