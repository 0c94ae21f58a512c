// Binds evaluation and its flags.

#ifndef PYTHON_EXT_RUNTIME_EVALUATION_H_
#define PYTHON_EXT_RUNTIME_EVALUATION_H_

#include "python/ext/object.h"

namespace tracejit::python {

void BindEvaluation(PyObject* module);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_RUNTIME_EVALUATION_H_
