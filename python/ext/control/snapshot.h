// Binds the walk over Python objects that tracejit/_control/snapshot.py and guard.py stand on.

#ifndef PYTHON_EXT_CONTROL_SNAPSHOT_H_
#define PYTHON_EXT_CONTROL_SNAPSHOT_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindSnapshot(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_SNAPSHOT_H_
