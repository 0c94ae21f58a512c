// The extension module `tracejit._core`. Its contents are listed in bindings.cc.

#include <exception>
#include <utility>

#include "python/ext/bindings.h"
#include "python/ext/casters.h"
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
