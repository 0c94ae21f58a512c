// Functions that are cheaper to call than pybind11's, for what a program calls once for each traced
// operation. bench/calls.py measures the difference. For all others, see casters.h.
//
//   Define(module, "clip(value, min, max=None)", "What it does.",
//          [](const Arguments& args) { return ...; });
//
// The signature is what help() shows. It may have a `/`, or be `(*args)`. Its defaults are for show
// and must be literals without a comma: an argument that was left out is null. Exceptions are
// translated.

#ifndef PYTHON_EXT_FUNCTION_H_
#define PYTHON_EXT_FUNCTION_H_

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "python/ext/object.h"

namespace tracejit::python {

struct Arguments {
  // In the order of the signature.
  PyObject* operator[](size_t i) const { return named[i]; }
  // Whether the argument is there and is not None.
  bool Given(size_t i) const { return named[i] != nullptr && named[i] != Py_None; }
  bool Bool(size_t i, bool fallback) const { return Given(i) ? AsBool(named[i]) : fallback; }
  int64_t Int(size_t i, int64_t fallback) const { return Given(i) ? AsInt(named[i]) : fallback; }

  absl::Span<PyObject* const> named;  // Or all that `*args` took.
  absl::string_view call;             // For messages, as in "tracejit.clip()".
};

using FastBody = std::function<Object(const Arguments&)>;

void Define(PyObject* module, absl::string_view signature, absl::string_view doc, FastBody body);

// A built-in function of the module that calls `entry`. BuiltinState(self) gives `state` back
// there.
using BuiltinEntry = PyObject* (*)(PyObject * self, PyObject* const* arguments, Py_ssize_t count,
                                   PyObject* keywords);
Object NewBuiltin(absl::string_view signature, absl::string_view doc, BuiltinEntry entry,
                  void* state);
inline void* BuiltinState(PyObject* self) { return *static_cast<void**>(PyModule_GetState(self)); }

}  // namespace tracejit::python

#endif  // PYTHON_EXT_FUNCTION_H_
