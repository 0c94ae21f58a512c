// The extension module `tracejit._core`. Its contents are listed in bindings.cc.

#include <tracejit/version.h>

#include <exception>
#include <string_view>
#include <utility>

#include "python/ext/bindings.h"
#include "python/ext/casters.h"
#include "python/ext/loader.h"
#include "python/ext/object.h"
#include "python/ext/publish.h"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The compiled part of tracejit.";
  pybind11::register_local_exception_translator([](std::exception_ptr exception) {
    try {
      std::rethrow_exception(std::move(exception));
    } catch (...) {
      tracejit::python::TranslateException();
    }
  });
  tracejit::python::BindAll(module.ptr());
  tracejit::python::PublishFunctions(module.ptr());
}

PyObject* tracejit_start_bindings(const char* interface, const char** fault) {
  if (std::string_view(interface) != TRACEJIT_INTERFACE) {
    *fault = "the process has loaded libtracejit.so of " TRACEJIT_INTERFACE
             " already, for a program or a module that was built against another installation. "
             "Build that again, against this one.";
  } else if (&Py_IsInitialized == nullptr) {
    *fault =
        "libtracejit.so was loaded before Python, and cannot reach it. Link the program with "
        "libpython, or load that first, with RTLD_GLOBAL.";
  }
  return *fault == nullptr ? PyInit__core() : nullptr;
}
