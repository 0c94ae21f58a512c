// What python/tracejit/linalg.py builds on.

#ifndef PYTHON_EXT_LINALG_BIND_H_
#define PYTHON_EXT_LINALG_BIND_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindLinalg(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_LINALG_BIND_H_
