// Labels and source locations.

#ifndef PYTHON_EXT_EXTRAS_DEBUG_H_
#define PYTHON_EXT_EXTRAS_DEBUG_H_

#include <string>

#include "array/core/array.h"
#include "python/ext/object.h"

namespace tracejit::python {

// The innermost Python line outside this package.
std::string UserLocation();

void SetLabel(PyObject* tree, PyObject* label);
// A string, or None.
Object LabelOf(const array::Array& array);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_EXTRAS_DEBUG_H_
