// Operations whose derivatives come from Python callbacks. bind.cc documents each function.

#ifndef PYTHON_EXT_AUTODIFF_CUSTOM_H_
#define PYTHON_EXT_AUTODIFF_CUSTOM_H_

#include "python/ext/object.h"

namespace tracejit::python {

void AttachCustom(PyObject* callbacks, PyObject* inputs, PyObject* implicit_inputs,
                  PyObject* outputs);
Object DifferentiableLeaves(PyObject* tree);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_CUSTOM_H_
