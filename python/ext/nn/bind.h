// What `tracejit.nn` and `tracejit.hashgrid` are built on.

#ifndef PYTHON_EXT_NN_BIND_H_
#define PYTHON_EXT_NN_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindNetworks(PyObject* handle);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_NN_BIND_H_
