// Subscripts and iteration of arrays.

#ifndef PYTHON_EXT_TYPES_ITEMS_H_
#define PYTHON_EXT_TYPES_ITEMS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void FillItemSlots(PyTypeObject& type);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_ITEMS_H_
