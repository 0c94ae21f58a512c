// Subscripts and iteration of arrays.

#ifndef PYTHON_TYPES_ITEMS_H_
#define PYTHON_TYPES_ITEMS_H_

#include "python/object.h"

namespace tracejit::python {

void FillItemSlots(PyTypeObject& type);

}  // namespace tracejit::python

#endif  // PYTHON_TYPES_ITEMS_H_
