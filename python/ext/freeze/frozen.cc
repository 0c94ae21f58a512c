#include "python/ext/freeze/frozen.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "freeze/explain.h"
#include "freeze/inputs.h"
#include "freeze/recorder.h"
#include "freeze/recording.h"
#include "freeze/script_writer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "python/ext/array_object.h"
#include "python/ext/casters.h"
#include "python/ext/freeze/observe.h"
#include "python/ext/freeze/walk.h"

namespace tracejit::python {
namespace {

using freeze::Inputs;
using freeze::Recording;

Object OpenInputs(PyObject* arrays, const std::optional<std::vector<uint32_t>>& opaque) {
  const std::vector<Object> objects = Items(arrays);
  std::vector<array::Array*> roots;
  roots.reserve(objects.size());
  for (const Object& object : objects) roots.push_back(&RequireArray("freeze", object.get()));
  auto inputs = std::make_unique<Inputs>(roots, opaque.value_or(std::vector<uint32_t>()), !opaque);
  if (!inputs->is_plain) return None();
  const py::bytes key(inputs->key);
  return Borrow(py::make_tuple(std::move(inputs), key).ptr());
}

Object DescribeInputs(const Inputs& inputs) {
  std::vector<Object> items;
  for (const Inputs::Item& item : inputs.items) {
    const bool has_gradient = item.variable != freeze::kAbsent &&
                              inputs.variables[item.variable].gradient != freeze::kAbsent;
    items.push_back(
        NewTuple({item.buffer ? None() : Own(PyLong_FromUnsignedLongLong(item.var.literal())),
                  NewInt(item.var.free_width()), NewBool(item.variable != freeze::kAbsent),
                  NewBool(has_gradient)}));
  }
  return NewList(items);
}

py::object Record(const Inputs& inputs, PyObject* function) {
  if (!freeze::CanFreezeHere())
    Fail(ErrorKind::kRuntime, "tracejit.freeze(): nothing can be recorded here.");
  const freeze::Outcome outcome = freeze::Record(inputs, [&] {
    std::vector<array::ArrayRef> results;
    for (const Object& object : Items(Call(function).get())) {
      results.emplace_back(&RequireArray("freeze", object.get()));
    }
    return results;
  });
  if (outcome.recording == nullptr) return py::cast(NewString(outcome.refusal));
  return py::cast(std::const_pointer_cast<Recording>(outcome.recording));
}

Object Replay(const Recording& recording, const Inputs& inputs, PyObject* result_classes) {
  if (!freeze::Fits(recording, inputs)) return None();
  const std::vector<Object> classes = Items(result_classes);
  std::vector<Object> results;
  for (array::ArrayRef& result : freeze::Replay(recording, inputs)) {
    results.push_back(WrapLike(classes.at(results.size()).get(), std::move(result)));
  }
  return NewList(results);
}

Object FreeWidth(const array::Array& array) {
  const array::ArrayType& type = array.type();
  if (!type.is_flat()) Fail(ErrorKind::kType, "tracejit.free_width(): needs a flat array.");
  return WrapLeaf(type.WithElement(Type::kUInt32),
                  trace::WidthArgument(type.backend(), Extent::Free(array.value.free_width())));
}

void RefuseFreezing(PyObject* reason) {
  if (auto* writer = freeze::ScriptWriter::Current()) writer->Refuse(AsString(reason));
}

Object DescribeLaunches(PyObject* function) {
  freeze::Explainer explainer;
  Call(function);
  return NewTuple(
      {NewInt(static_cast<int64_t>(explainer.launch_count())), NewString(explainer.text())});
}

}  // namespace

void BindFreezing(PyObject* handle) {
  py::module_ module = AsModule(handle);
  py::class_<Inputs>(module, "FrozenInputs", py::module_local(), "The evaluated arrays of a call.")
      .def(
          "describe", &DescribeInputs,
          "For each leaf and then each stored gradient: the bits of a constant or None, the width, "
          "whether it is on the tape, and whether it has a gradient.")
      .def("record", &Record,
           "Runs a function that returns its new arrays. Returns a recording, or why there is "
           "none.");
  py::class_<Recording, std::shared_ptr<Recording>>(module, "FrozenRecording", py::module_local(),
                                                    "The launches of a call.")
      .def("replay", &Replay,
           "Repeats the call with inputs that have the same key, and returns its new arrays as "
           "instances of "
           "the given classes. Returns None if the recording does not hold for these widths.");
  module.def(
      "walk_objects", &WalkObjects, py::arg("kinds"), py::arg("plain"), py::arg("roots"),
      "Returns the key, arrays, nodes, opened nodes and unique nodes of what `roots` lead to.");
  module.def("observe_call", &ObserveCall,
             "Runs a function, and returns the code that ran and the attributes that were looked "
             "up in instances of the given classes.");
  module.def("observation_number", &ObservationNumber,
             "A number for each `observe_call` while this thread is inside it, or else zero.");
  module.def("can_freeze", &freeze::CanFreezeHere,
             "Whether this thread may record or replay a call here and now.");
  module.def(
      "freeze_inputs", &OpenInputs, py::arg("arrays"), py::arg("opaque"),
      "Evaluates `arrays`, and returns them with a key, or None if they cannot be inputs. The "
      "constants at the sorted positions `opaque`, or all if it is None, stay out of the key.");
  module.def("free_width", &FreeWidth,
             "The width of a flat traced array as a UInt32, which follows it in a replay.");
  module.def("refuse_freezing", &RefuseFreezing,
             "Makes this thread's recording, if it has one, unusable for the given reason.");
  module.def("describe_launches", &DescribeLaunches,
             "Runs a function, and returns the number of its launches and a description.");
}

}  // namespace tracejit::python
