// The derivatives of functions, on PyTrees. bind.cc documents each function.

#ifndef PYTHON_EXT_AUTODIFF_TRANSFORMS_H_
#define PYTHON_EXT_AUTODIFF_TRANSFORMS_H_

#include "absl/strings/string_view.h"
#include "python/ext/object.h"

namespace tracejit::python {

Object Watch(absl::string_view call, PyObject* tree);
bool HasOuterDerivative(PyObject* watched, PyObject* outputs);
Object Pushforward(absl::string_view call, PyObject* watched, PyObject* outputs,
                   PyObject* tangents);
Object Pullback(absl::string_view call, PyObject* watched, PyObject* outputs, PyObject* cotangents);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_TRANSFORMS_H_
