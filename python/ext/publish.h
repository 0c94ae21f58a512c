// Makes pybind11's functions look like Python's own built-in ones.
//
// As they come, they have no signature for inspect, show and pickle as methods of an internal
// object, and report a bad call by printing its arguments, which would evaluate arrays.

#ifndef PYTHON_EXT_PUBLISH_H_
#define PYTHON_EXT_PUBLISH_H_

#include "python/ext/object.h"

namespace tracejit::python {

// Replaces each of pybind11's functions in `module` by a built-in function that calls it.
void PublishFunctions(PyObject* module);

// Adds one of pybind11's functions, whose first parameter is `self`, to a class.
void PublishMethod(PyTypeObject* type, PyObject* function);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_PUBLISH_H_
