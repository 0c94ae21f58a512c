// Defines Python functions that are cheap to call and take keywords.
//
//   Define(module, "clip(value, min, max=None, *, mode='fast')", "What it does.",
//          [](const Arguments& args) { return ...; });
//
// The signature is Python's without annotations, `/`, `*`, `*args` and `**kwargs` included, and is
// what help() shows. Its defaults are for show and must be literals: an argument that was left out
// is null. Exceptions are translated.

#ifndef PYTHON_EXT_FUNCTION_H_
#define PYTHON_EXT_FUNCTION_H_

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "python/ext/object.h"

namespace tracejit::python {

inline constexpr size_t kMaxParameters = 16;

struct Arguments {
  // The named parameters, in the order of the signature.
  PyObject* operator[](size_t i) const { return named[i]; }
  // Whether the argument is there and is not None.
  bool Given(size_t i) const { return named[i] != nullptr && named[i] != Py_None; }
  bool Bool(size_t i, bool fallback) const { return Given(i) ? AsBool(named[i]) : fallback; }
  int64_t Int(size_t i, int64_t fallback) const { return Given(i) ? AsInt(named[i]) : fallback; }

  PyObject* const* named;
  absl::Span<PyObject* const> rest;  // *args
  PyObject* keywords;                // **kwargs: a dict, or null if there are none.
  absl::string_view call;            // For messages, as in "tracejit.clip()".
};

using Function = std::function<Object(const Arguments&)>;

void Define(PyObject* module, absl::string_view signature, absl::string_view doc,
            Function function);

// `signature` starts with `self`, which is args[0]. The class must be a mutable heap type, and
// special names such as `__len__` fill its slots.
void DefineMethod(PyTypeObject* type, absl::string_view signature, absl::string_view doc,
                  Function function);

// The getter has the arguments (self), and the setter, which may be null, (self, value).
void DefineProperty(PyTypeObject* type, absl::string_view name, absl::string_view doc,
                    Function getter, Function setter = nullptr);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_FUNCTION_H_
