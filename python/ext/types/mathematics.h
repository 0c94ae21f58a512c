// The mathematical functions that are single operations, from the rows of the op table.

#ifndef PYTHON_EXT_TYPES_MATHEMATICS_H_
#define PYTHON_EXT_TYPES_MATHEMATICS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindMathematics(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_MATHEMATICS_H_
