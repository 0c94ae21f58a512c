#include "python/ext/freeze/frozen.h"

#include <cstdint>
#include <memory>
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
#include "python/ext/freeze/walk.h"
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

using freeze::Inputs;
using freeze::Recording;

constexpr char kInputs[] = "tracejit.freeze.Inputs";
constexpr char kRecording[] = "tracejit.freeze.Recording";

template <typename T>
Object Box(std::shared_ptr<const T> contents, const char* name) {
  auto holder = std::make_unique<std::shared_ptr<const T>>(std::move(contents));
  Object capsule = Own(PyCapsule_New(holder.get(), name, [](PyObject* self) {
    delete static_cast<std::shared_ptr<const T>*>(
        PyCapsule_GetPointer(self, PyCapsule_GetName(self)));
  }));
  static_cast<void>(holder.release());
  return capsule;
}

template <typename T>
const T& Unbox(PyObject* capsule, const char* name) {
  void* holder = PyCapsule_GetPointer(capsule, name);
  if (holder == nullptr) ThrowPending();
  return **static_cast<std::shared_ptr<const T>*>(holder);
}

Object OpenInputs(const Arguments& args) {
  const std::vector<Object> objects = Items(args[0]);
  std::vector<array::Array*> roots;
  roots.reserve(objects.size());
  for (const Object& object : objects) roots.push_back(&RequireArray(args.call, object.get()));
  std::vector<uint32_t> opaque;
  for (const Object& item : args.Given(1) ? Items(args[1]) : std::vector<Object>()) {
    opaque.push_back(static_cast<uint32_t>(AsInt(item.get())));
  }
  auto inputs = std::make_shared<const Inputs>(roots, opaque, !args.Given(1));
  if (!inputs->is_plain) return None();
  Object key = Own(PyBytes_FromStringAndSize(inputs->key.data(), std::ssize(inputs->key)));
  return NewTuple({Box(std::move(inputs), kInputs), std::move(key)});
}

Object DescribeInputs(const Arguments& args) {
  const auto& inputs = Unbox<Inputs>(args[0], kInputs);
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

Object Record(const Arguments& args) {
  if (!freeze::CanFreezeHere())
    Fail(ErrorKind::kRuntime, args.call, ": nothing can be recorded here.");
  freeze::Outcome outcome = freeze::Record(Unbox<Inputs>(args[0], kInputs), [&] {
    std::vector<array::ArrayRef> results;
    for (const Object& object : Items(Call(args[1]).get())) {
      results.emplace_back(&RequireArray(args.call, object.get()));
    }
    return results;
  });
  if (outcome.recording == nullptr) return NewString(outcome.refusal);
  return Box(std::move(outcome.recording), kRecording);
}

Object Replay(const Arguments& args) {
  const auto& recording = Unbox<Recording>(args[0], kRecording);
  const auto& inputs = Unbox<Inputs>(args[1], kInputs);
  if (!freeze::Fits(recording, inputs)) return None();
  const std::vector<Object> classes = Items(args[2]);
  std::vector<Object> results;
  for (array::ArrayRef& result : freeze::Replay(recording, inputs)) {
    results.push_back(WrapLike(classes.at(results.size()).get(), std::move(result)));
  }
  return NewList(results);
}

}  // namespace

void BindFreezing(PyObject* module) {
  BindObjectWalk(module);
  Define(module, "can_freeze()", "Whether this thread may record or replay a call here and now.",
         [](const Arguments&) { return NewBool(freeze::CanFreezeHere()); });
  Define(
      module, "freeze_inputs(arrays, opaque, /)",
      "Evaluates `arrays`, and returns a handle and a key, or None if they cannot be inputs. The "
      "constants at the sorted positions `opaque`, or all if it is None, stay out of the key.",
      OpenInputs);
  Define(module, "describe_inputs(inputs, /)",
         "For each leaf and then each stored gradient: the bits of a constant or None, the width, "
         "whether it is on the tape, and whether it has a gradient.",
         DescribeInputs);
  Define(module, "record_call(inputs, call, /)",
         "Runs `call`, which returns its new arrays. Returns a recording, or why there is none.",
         Record);
  Define(module, "replay_call(recording, inputs, classes, /)",
         "Repeats a call that had the same key, and returns its new arrays as instances of "
         "`classes`. Returns None if the recording does not hold for these widths.",
         Replay);
  Define(module, "free_width(array, /)",
         "The width of a flat traced array as a UInt32, which follows it in a replay.",
         [](const Arguments& args) {
           const array::Array& array = RequireArray(args.call, args[0]);
           if (!array.type().is_flat()) Fail(ErrorKind::kType, args.call, ": needs a flat array.");
           return WrapLeaf(array.type().WithElement(Type::kUInt32),
                           trace::WidthArgument(array.type().backend(),
                                                Extent::Free(array.value.free_width())));
         });
  Define(module, "refuse_freezing(reason, /)",
         "Makes this thread's recording, if it has one, unusable because the function does that.",
         [](const Arguments& args) {
           if (auto* writer = freeze::ScriptWriter::Current()) writer->Refuse(AsString(args[0]));
           return None();
         });
  Define(module, "describe_launches(call, /)",
         "Runs `call`, and returns the number of its launches and a line for each.",
         [](const Arguments& args) {
           freeze::Explainer explainer;
           Call(args[0]);
           return NewTuple({NewInt(static_cast<int64_t>(explainer.launch_count())),
                            NewString(explainer.text())});
         });
}

}  // namespace tracejit::python
