// roll() and pad(), which a stencil calls at every step. The package documents them.

#ifndef PYTHON_EXT_TENSOR_SHIFTS_H_
#define PYTHON_EXT_TENSOR_SHIFTS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindShifts(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_SHIFTS_H_
