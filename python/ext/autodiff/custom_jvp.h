// Functions whose tangents a Python rule gives. bind.cc documents each of these.

#ifndef PYTHON_EXT_AUTODIFF_CUSTOM_JVP_H_
#define PYTHON_EXT_AUTODIFF_CUSTOM_JVP_H_

#include "absl/strings/string_view.h"
#include "python/ext/object.h"

namespace tracejit::python {

bool IsTransposing(absl::string_view name, PyObject* arguments);
Object AttachJvp(absl::string_view name, PyObject* rule, PyObject* arguments, PyObject* result);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_AUTODIFF_CUSTOM_JVP_H_
