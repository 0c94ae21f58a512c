// What the Python classes of generators, textures and optimizers need to know.

#ifndef PYTHON_EXTRAS_STATEFUL_H_
#define PYTHON_EXTRAS_STATEFUL_H_

#include "python/object.h"

namespace tracejit::python {

void BindStateful(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXTRAS_STATEFUL_H_
