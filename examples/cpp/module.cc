// The path tracer as the Python module `renderer`. train.py uses it.

#include <pybind11/pybind11.h>
#include <tracejit/pybind11.h>

#include <memory>

#include "path_tracer.h"

namespace py = pybind11;
using tracejit::Array3f, tracejit::Float;
using Material = example::Material<Float>;
using Scene = example::Scene<Float>;

template <typename Derived>
void BindMaterial(py::module_& module, const char* name) {
  py::class_<Derived, Material>(module, name).def(py::init<Array3f>(), py::arg("color"));
}

PYBIND11_MODULE(renderer, module) {
  tracejit::bind_struct<example::Bounce<Float>>(module, "Bounce");
  py::class_<Material>(module, "Material")
      .def_readwrite("color", &Material::color)
      .def("sample", &Material::sample);
  BindMaterial<example::Diffuse<Float>>(module, "Diffuse");
  BindMaterial<example::Metal<Float>>(module, "Metal");

  py::class_<Scene>(module, "Scene")
      .def(py::init<Scene::MaterialPtr>(), py::arg("materials"))
      .def("render", &example::render, py::arg("size"), py::arg("samples"), py::arg("seed"));
}
