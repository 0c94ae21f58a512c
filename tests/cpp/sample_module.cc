// A user's pybind11 module, for test_foreign_module.py.

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <tracejit/pybind11.h>

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace sample {

namespace py = pybind11;
namespace tj = tracejit;
using tj::Array3f, tj::Float, tj::UInt32;

struct Ray {
  Array3f origin;
  Float length;
  TRACEJIT_STRUCT(origin, length)
};

struct Curve {
  Curve() { ++count; }
  Curve(const Curve&) = delete;
  Curve& operator=(const Curve&) = delete;
  virtual ~Curve() { --count; }
  virtual Float at(const Float& x) const = 0;
  virtual void jitter(Float&, tj::PCG32&) const {}
  TRACEJIT_METHODS(at)

  static inline int count = 0;
};

struct Line : Curve {
  explicit Line(Float value) : slope(std::move(value)) {}
  Float at(const Float& x) const override { return slope * x; }

  Float slope;
};

struct PythonCurve : Curve {
  Float at(const Float& x) const override { PYBIND11_OVERRIDE_PURE(Float, Curve, at, x); }
  void jitter(Float& x, tj::PCG32& generator) const override {
    PYBIND11_OVERRIDE(void, Curve, jitter, x, generator);
  }
};

using Curves = tj::PointerArray<Curve>;

struct Drawing {
  Line line{2};
  Curves all{std::vector<Curve*>{&line}};
};

struct Choice {
  Curves curves;
  TRACEJIT_STRUCT(curves)
};

void BindArrays(py::module_& module) {
  module.def("fail_first", [] { return Float()[1]; });
  module.def("cube", [](const Float& x) { return x * x * x; });
  module.def("cube", [](const tj::cuda::Float& x) { return x * x * x; });
  module.def("by_value", [](Float x) { return x += 1; });
  module.def("by_reference", [](Array3f& x) { x += 1; });
  module.def("by_pointer", [](Float* x) { *x += 1; });
  module.def("in_a_list", [](std::vector<Float> list) { return list[0] += 1; });
  module.def("transform", [](const tj::Matrix3f& m, const Array3f& v) { return m * v; });
  module.def("column_sums", [](const tj::TensorXf& t) { return sum(t, 0); });
  module.def("plain", [](const tj::scalar::Array3f& v) { return v * 2; });
  module.def("lookup",
             [](const Float& x, const UInt32& i) { return tj::gather<Float>(x, i).to_vector(); });
  module.def("draw", [](tj::PCG32& generator) { return generator.next_float32(); });
  module.def("generator", [](size_t size) { return tj::PCG32(size); });
  module.def(
      "backward", [](const Float& y) { tj::backward(y); },
      py::call_guard<py::gil_scoped_release>());
  module.def("repeat",
             [](const std::function<Float(Float)>& function, Float x, const UInt32& count) {
               UInt32 i = 0;
               tj::while_loop([&] { return i < count; },
                              [&] {
                                x = function(x);
                                ++i;
                              });
               return x;
             });
  module.def("without_rule", [](const Float& x) {
    const auto rule = [](const Float&, const Float&, const Float&) -> Float {
      throw std::runtime_error("no rule yet");
    };
    return tj::custom_jvp("f", [](const Float& v) { return v; }, rule, x);
  });

  tj::bind_struct<Ray>(module, "Ray");
  module.def("advance", [](const Ray& ray) { return Ray{ray.origin + ray.length, ray.length}; });
}

void BindCurves(py::module_& module) {
  py::class_<Curve, PythonCurve, std::shared_ptr<Curve>>(module, "Curve")
      .def(py::init<>())
      .def("at", &Curve::at);
  py::class_<Line, Curve, std::shared_ptr<Line>>(module, "Line")
      .def(py::init<Float>())
      .def_readwrite("slope", &Line::slope);
  py::class_<Drawing>(module, "Drawing").def(py::init<>()).def_readonly("all", &Drawing::all);
  tj::bind_struct<Choice>(module, "Choice");
  module.def("holders", [](const std::shared_ptr<Curve>& curve) { return curve.use_count(); });
  module.def("jitter", [](const Curve& curve, Float& x, tj::PCG32& generator) {
    curve.jitter(x, generator);
  });
  module.def("curve_count", [] { return Curve::count; });
  module.def("make_lines", [](const std::vector<Float>& slopes) {
    std::vector<std::shared_ptr<Line>> lines;
    lines.reserve(slopes.size());
    for (const Float& slope : slopes) lines.push_back(std::make_shared<Line>(slope));
    return Curves(lines);
  });
  module.def("evaluate", [](const Curves& curves, const Float& x) { return curves->at(x); });
  module.def("choose", [](const tj::Bool& mask, const Curves& a, const Curves& b) {
    return select(mask, a, b);
  });
}

}  // namespace sample

PYBIND11_MODULE(sample_module, module) {
  sample::BindArrays(module);
  sample::BindCurves(module);
}
