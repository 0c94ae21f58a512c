// Binds the counters that show what the library holds.

#ifndef PYTHON_EXT_RUNTIME_STATISTICS_H_
#define PYTHON_EXT_RUNTIME_STATISTICS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindStatistics(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_STATISTICS_H_
