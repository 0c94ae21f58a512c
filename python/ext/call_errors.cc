#include "python/ext/call_errors.h"

#include <iterator>

#include "absl/strings/match.h"
#include "ir/base/error.h"

namespace tracejit::python {

void NameCallInError(absl::string_view call) {
  PyObject* const kind = PyErr_Occurred();
  if (kind != PyExc_TypeError && kind != PyExc_ValueError && kind != PyExc_RuntimeError &&
      kind != PyExc_IndexError) {
    return;
  }
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (PyObject* module = PyImport_ImportModule("tracejit._errors")) {
    Py_XDECREF(PyObject_CallMethod(
        module, "name_call", "OON", error, traceback != nullptr ? traceback : Py_None,
        PyUnicode_FromStringAndSize(call.data(), static_cast<Py_ssize_t>(call.size()))));
    Py_DECREF(module);
  }
  // The original is worth more than a failure to reword it, but a Ctrl-C must get through.
  if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) == 0) {
    PyErr_Restore(type, error, traceback);
    return;
  }
  Py_DECREF(type);
  Py_DECREF(error);
  Py_XDECREF(traceback);
}

void CheckDtypeGiven(absl::string_view call, absl::string_view signature, PyObject* first) {
  if (first == nullptr || PyType_Check(first) || !absl::StrContains(signature, "(dtype,")) return;
  Fail(ErrorKind::kType, call,
       ": the array type is missing. Give one such as Float first: ", signature, ".");
}

}  // namespace tracejit::python
