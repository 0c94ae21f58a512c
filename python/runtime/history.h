// Binds the record of launches.

#ifndef PYTHON_RUNTIME_HISTORY_H_
#define PYTHON_RUNTIME_HISTORY_H_

#include "python/object.h"

namespace tracejit::python {

void BindHistory(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_RUNTIME_HISTORY_H_
