// The loop of tracejit._freeze.snapshot, which every call of a frozen function runs.

#ifndef PYTHON_EXT_FREEZE_WALK_H_
#define PYTHON_EXT_FREEZE_WALK_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindObjectWalk(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_FREEZE_WALK_H_
