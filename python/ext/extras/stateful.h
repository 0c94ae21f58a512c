// What the Python classes of generators, textures and optimizers need to know.

#ifndef PYTHON_EXT_EXTRAS_STATEFUL_H_
#define PYTHON_EXT_EXTRAS_STATEFUL_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindStateful(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_STATEFUL_H_
