// The extension module `tracejit._core`. Its contents are listed in bindings.cc.

#include <pybind11/pybind11.h>

#include <exception>
#include <utility>

#include "ir/base/error.h"
#include "python/ext/bindings.h"
#include "python/ext/object.h"

namespace tracejit::python {
namespace {

// Exceptions cross between pybind11's functions and plain ones in both directions.
void ConnectExceptions() {
  SetExceptionTranslator([](const std::exception& exception) {
    if (const auto* error = dynamic_cast<const pybind11::error_already_set*>(&exception)) {
      PyErr_Restore(error->type().inc_ref().ptr(), error->value().inc_ref().ptr(),
                    error->trace().inc_ref().ptr());
      return true;
    }
    if (const auto* error = dynamic_cast<const pybind11::builtin_exception*>(&exception)) {
      error->set_error();
      return true;
    }
    return false;
  });
  pybind11::register_local_exception_translator([](std::exception_ptr exception) {
    try {
      std::rethrow_exception(std::move(exception));
    } catch (const Error&) {
      TranslateException();
    } catch (const PythonError&) {
      TranslateException();
    }
  });
}

}  // namespace

}  // namespace tracejit::python

PYBIND11_MODULE(_core, module) {
  module.doc() = "The compiled part of tracejit.";
  tracejit::python::ConnectExceptions();
  try {
    tracejit::python::BindAll(module.ptr());
  } catch (const tracejit::python::PythonError& error) {
    error.Restore();
    throw pybind11::error_already_set();
  }
}
