#include "python/ext/extras/bind.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "array/control/lanes.h"
#include "array/core/text.h"
#include "array/inspect/listing.h"
#include "array/inspect/snapshot.h"
#include "backends/runtime/eval.h"
#include "ir/base/log.h"
#include "ir/registry/scope.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"
#include "python/ext/casters.h"
#include "python/ext/coerce.h"
#include "python/ext/extras/debug.h"
#include "python/ext/extras/random.h"
#include "python/ext/extras/texture.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayType;

std::vector<Object> Children(PyObject* self) {
  return Items(Call(GetAttr(self, "_tree_children").get()).get());
}

Object Rebuild(PyObject* self, absl::Span<const Object> children) {
  return Call(GetAttr(self, "_tree_rebuild").get(), {NewList(children).get()});
}

void BindStateful(py::module_& module) {
  module.def(
      "register_tree_class",
      [](const py::type& cls) {
        RegisterTreeClass(reinterpret_cast<PyTypeObject*>(cls.inc_ref().ptr()),
                          {.children = Children, .rebuild = Rebuild});
      },
      "Makes PyTree nodes of a class with the methods _tree_children and _tree_rebuild.");
  module.def(
      "type_module_name",
      [](PyObject* dtype) { return RequireType("type_module_name", dtype).ModuleName(); },
      "Returns the name of an array class's module.");
  module.def(
      "store",
      [](const Array& array) {
        const Var var = array.value.var();  // NOLINT(performance-unnecessary-copy-initialization)
        return var && !var.is_abstract() && runtime::Eval({var});
      },
      "Evaluates a flat array, and nothing else that is waiting.");
}

void BindSampling(py::module_& module) {
  module.def("pcg32_seed", &SeedPcg32, "Returns the state and the increment for these seeds.");
  module.def("pcg32_draw", &DrawPcg32,
             "Returns a variate with the named element type, and steps the generator.");
  module.def("pcg32_advance", &AdvancePcg32, "Takes many steps at once.");
  module.def("pcg32_distance", &Pcg32Distance,
             "Returns the number of steps from a state to the generator's.");
  module.def("philox_variates", &PhiloxVariates,
             "Returns the variates for the generator's counter, which stays as it is.");
  module.def("texture_sample", &SampleTexture,
             "Returns the channels of a linear or nearest lookup.");
  module.def("texture_corners", &TextureCorners,
             "Returns the channels of each texel that a linear lookup blends.");
  module.def("texture_cubic", &SampleCubic,
             "Returns the spline's channels, differentiated along each tuple of axes.");
  module.def("texture_wrap", &WrapCoordinates, "Returns the coordinates, brought into the grid.");
  module.def("texture_write", &WriteTexel, "Stores one texel.");
}

void BindInspection(py::module_& module) {
  trace::SetLocationProvider(UserLocation);
  module.def(
      "list_variables", [] { return NewString(array::Table(array::ListVariables())); },
      "Returns a table of the live variables.");
  module.def(
      "draw_variables", [] { return NewString(array::Diagram(array::ListVariables())); },
      "Returns the live variables as DOT source.");
  module.def(
      "list_tape", [] { return NewString(array::Table(array::ListTape())); },
      "Returns a table of the tape's nodes.");
  module.def(
      "draw_tape", [] { return NewString(array::Diagram(array::ListTape())); },
      "Returns the tape as DOT source.");
  module.def("set_label", &SetLabel, "Labels the arrays of a PyTree.");
  AddProperty("label", "The name that `set_label` gave the value, or None.", &LabelOf, &SetLabel);
  module.def(
      "log_level", [] { return static_cast<int>(GetLogLevel()); },
      "Returns the log level as a number.");
  module.def(
      "set_log_level",
      [](PyObject* level) {
        const auto most = static_cast<int64_t>(LogLevel::kTrace);
        SetLogLevel(static_cast<LogLevel>(std::clamp<int64_t>(AsInt(level), 0, most)));
      },
      "Sets the log level.");
  module.def(
      "common_type",
      [](absl::string_view call, PyObject* a, PyObject* b) -> const ArrayType& {
        return CommonType(call, {a, b});
      },
      "Returns the class that two operands promote to.");
  module.def(
      "array_text",
      [](const Array& array, PyObject* limit) {
        const int64_t most = AsInt(limit);
        return NewString(
            array::ToString(array, most < 0 ? std::numeric_limits<int64_t>::max() : most));
      },
      "Returns repr(array), with only the ends of axes that are longer than a limit.");
}

void BindLanes(py::module_& module) {
  module.def("in_region", &array::InRegion,
             "Returns whether a loop or branch, of any mode, is being traced.");
  module.def(
      "running_lanes",
      [](PyObject* mask, const Array* like) {
        const ArrayType* type =
            like != nullptr ? &like->type().flat().mask() : array::RegionMaskType();
        if (type == nullptr) return Borrow(mask);
        return WrapLeaf(*type, trace::RunningLanes(CoerceValue(*type, mask).var()));
      },
      py::arg("mask"), py::arg("like"),
      "Returns `mask` without the lanes that loops and branches have turned off. It becomes an "
      "array if there are any, or if `like` is one.");
  module.def(
      "call_unmasked",
      [](PyObject* function) {
        const ScopedContext all_lanes(trace_state.scope, Var(), trace_state.strict);
        return Call(function);
      },
      "Calls a function as if no loop or branch had turned off any lanes.");
  module.def(
      "outer_zeros",
      [](const ArrayType& type, PyObject* width) { return array::OuterZeros(type, AsInt(width)); },
      "Returns a flat array that open loops carry as if it had been made before them.");
}

}  // namespace

void BindExtras(PyObject* handle) {
  py::module_ module = AsModule(handle);
  BindStateful(module);
  BindSampling(module);
  BindInspection(module);
  BindLanes(module);
}

}  // namespace tracejit::python
