// The arithmetic, bitwise and comparison operators of arrays.

#ifndef PYTHON_EXT_TYPES_OPERATORS_H_
#define PYTHON_EXT_TYPES_OPERATORS_H_

#include "ir/base/op.h"
#include "python/ext/object.h"

namespace tracejit::python {

void FillOperatorSlots(PyTypeObject& type);

// What the operators do, for the functions that do the same. They take Python numbers alone too.
Object ApplyUnary(Op op, PyObject* operand);
Object Power(PyObject* base, PyObject* exponent);
Object Matmul(PyObject* a, PyObject* b);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_OPERATORS_H_
