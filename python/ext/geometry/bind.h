// The functions under `tracejit.geometry`.

#ifndef PYTHON_EXT_GEOMETRY_BIND_H_
#define PYTHON_EXT_GEOMETRY_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindGeometry(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_GEOMETRY_BIND_H_
