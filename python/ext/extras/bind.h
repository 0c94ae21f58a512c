// Binds what the Python classes of generators, textures and optimizers need, and debugging.

#ifndef PYTHON_EXT_EXTRAS_BIND_H_
#define PYTHON_EXT_EXTRAS_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindExtras(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_BIND_H_
