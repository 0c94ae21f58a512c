// Binds reductions, scans and their blockwise forms.

#ifndef PYTHON_TENSOR_REDUCTIONS_H_
#define PYTHON_TENSOR_REDUCTIONS_H_

#include "python/object.h"

namespace tracejit::python {

void BindReductions(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_TENSOR_REDUCTIONS_H_
