// Binds the counters that show what the library holds.

#ifndef PYTHON_RUNTIME_STATISTICS_H_
#define PYTHON_RUNTIME_STATISTICS_H_

#include "python/object.h"

namespace tracejit::python {

void BindStatistics(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_RUNTIME_STATISTICS_H_
