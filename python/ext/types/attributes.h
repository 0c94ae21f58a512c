// The properties and methods of arrays, their components and swizzles included. bind.cc documents
// each function.

#ifndef PYTHON_EXT_TYPES_ATTRIBUTES_H_
#define PYTHON_EXT_TYPES_ATTRIBUTES_H_

#include <cstddef>

#include "array/core/array.h"
#include "python/ext/object.h"

namespace tracejit::python {

void FillAttributeSlots(PyTypeObject& type);

Object ToNumpy(const array::Array& source);
Object OnlyElement(const array::Array& array);
Object StateOf(const array::Array& array);
Object PlainArray(PyObject* self);
Object Transposed(PyObject* self, bool batched);

// The real part has the index 0, and the imaginary part 1.
Object GetPart(PyObject* self, size_t index);
void SetPart(array::Array& array, size_t index, PyObject* value);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_ATTRIBUTES_H_
