// Binds single levels of PyTrees, and whole arrays as variables, for walks written in Python.

#ifndef PYTHON_EXT_CONTROL_TREES_H_
#define PYTHON_EXT_CONTROL_TREES_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindTrees(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_TREES_H_
