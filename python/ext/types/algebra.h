// Binds the formulas, the geometry and the rotations of array/algebra.

#ifndef PYTHON_EXT_TYPES_ALGEBRA_H_
#define PYTHON_EXT_TYPES_ALGEBRA_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindAlgebra(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_ALGEBRA_H_
