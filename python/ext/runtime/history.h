// Binds the record of launches.

#ifndef PYTHON_EXT_RUNTIME_HISTORY_H_
#define PYTHON_EXT_RUNTIME_HISTORY_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindHistory(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_HISTORY_H_
