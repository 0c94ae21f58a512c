// Binds evaluation and its flags.

#ifndef PYTHON_RUNTIME_EVALUATION_H_
#define PYTHON_RUNTIME_EVALUATION_H_

#include "python/object.h"

namespace tracejit::python {

void BindEvaluation(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_RUNTIME_EVALUATION_H_
