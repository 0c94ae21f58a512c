// The array classes, with their operators and the functions that create and describe arrays.

#ifndef PYTHON_EXT_TYPES_BIND_H_
#define PYTHON_EXT_TYPES_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindArrayTypes(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_BIND_H_
