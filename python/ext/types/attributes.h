// The properties and methods of arrays, their components and swizzles included.

#ifndef PYTHON_EXT_TYPES_ATTRIBUTES_H_
#define PYTHON_EXT_TYPES_ATTRIBUTES_H_

#include "python/ext/object.h"

namespace tracejit::python {

void FillAttributeSlots(PyTypeObject& type);
// Once the class exists.
void DefineAttributes(PyTypeObject* type);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_ATTRIBUTES_H_
