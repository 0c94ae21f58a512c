// The constructors of the array classes, and the functions that create and describe arrays.

#ifndef PYTHON_EXT_TYPES_CREATION_H_
#define PYTHON_EXT_TYPES_CREATION_H_

#include "python/ext/object.h"

namespace tracejit::python {

void FillConstructorSlots(PyTypeObject& type);
void BindCreation(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_CREATION_H_
