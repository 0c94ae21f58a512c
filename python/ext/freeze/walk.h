// The loop of tracejit._freeze.inventory, which every call of a frozen function runs.

#ifndef PYTHON_EXT_FREEZE_WALK_H_
#define PYTHON_EXT_FREEZE_WALK_H_

#include "python/ext/object.h"

namespace tracejit::python {

// Returns the key, arrays, nodes, opened nodes and unique nodes of what `roots` lead to.
Object WalkObjects(PyObject* kinds, PyObject* plain, PyObject* roots);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_FREEZE_WALK_H_
