// The same empty function and operator, bound in both ways, for bench/calls.py to time.

#include <pybind11/pybind11.h>

#include "python/ext/function.h"
#include "python/ext/object.h"

namespace tracejit::python {
namespace {

namespace py = pybind11;

struct Bound {};

void BindFunctions(py::module_& module) {
  Define(module.ptr(), "fast(a, b, c=None)", "Returns `a`.",
         [](const Arguments& args) { return Borrow(args[0]); });
  module.def(
      "bound", [](py::handle a, py::handle /*b*/, py::handle /*c*/) { return a; }, py::arg("a"),
      py::arg("b"), py::arg("c") = py::none(), "Returns `a`.");
}

// Adding two instances makes a new one.
void BindClasses(py::module_& module) {
  py::class_<Bound>(module, "Bound")
      .def(py::init<>())
      .def("__add__", [](const Bound&, const Bound&) { return Bound(); }, py::is_operator());
  const binaryfunc add = [](PyObject* a, PyObject* /*b*/) {
    return PyType_GenericAlloc(Py_TYPE(a), 0);
  };
  PyType_Slot slots[] = {{Py_nb_add, reinterpret_cast<void*>(add)}, {}};
  PyType_Spec spec = {"call_styles.Slotted", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
  module.attr("Slotted") = py::handle(Own(PyType_FromSpec(&spec)).get());
}

}  // namespace
}  // namespace tracejit::python

PYBIND11_MODULE(call_styles, module) {
  tracejit::python::BindFunctions(module);
  tracejit::python::BindClasses(module);
}
