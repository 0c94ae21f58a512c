// Binds single levels of PyTrees, and whole arrays as variables, for walks written in Python.

#ifndef PYTHON_CONTROL_TREES_H_
#define PYTHON_CONTROL_TREES_H_

#include "python/object.h"

namespace tracejit::python {

void BindTrees(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_CONTROL_TREES_H_
