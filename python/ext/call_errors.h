// Makes an exception speak of the call that the user made, not of the one inside it that failed.
// The rules are in tracejit/_errors.py. A call that succeeds pays nothing.

#ifndef PYTHON_EXT_CALL_ERRORS_H_
#define PYTHON_EXT_CALL_ERRORS_H_

#include <Python.h>

#include "absl/strings/string_view.h"

namespace tracejit::python {

// Rewords the pending exception, which is leaving `call`, such as "tracejit.sum()". Without a
// `call`, only the package's functions on the Python stack can give it a name.
void NameCallInError(absl::string_view call = "");

// Passes on the result of a C API callback, which is null if it raised.
inline PyObject* Named(absl::string_view call, PyObject* result) {
  if (result == nullptr) [[unlikely]]
    NameCallInError(call);
  return result;
}

// For a call whose arguments do not fit `signature`: throws if the likely cause is that the type
// which comes first was left out.
void CheckDtypeGiven(absl::string_view call, absl::string_view signature, PyObject* first);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_CALL_ERRORS_H_
