// Binds reductions, scans and their blockwise forms.

#ifndef PYTHON_EXT_TENSOR_REDUCTIONS_H_
#define PYTHON_EXT_TENSOR_REDUCTIONS_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindReductions(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TENSOR_REDUCTIONS_H_
