// The private arrays of each lane, which the class Local keeps in arrays of its own.

#ifndef PYTHON_EXT_CONTROL_LOCALS_H_
#define PYTHON_EXT_CONTROL_LOCALS_H_

#include "python/ext/object.h"

namespace tracejit::python {

// `length` copies of an array for each lane.
Object FillLocal(PyObject* object, PyObject* length);
// `index` and `active` may be Python values.
Object ReadLocal(PyObject* object, PyObject* index, PyObject* active);
void WriteLocal(PyObject* object, PyObject* element, PyObject* index, PyObject* active);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CONTROL_LOCALS_H_
