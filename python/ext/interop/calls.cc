#include "python/ext/interop/calls.h"

#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "interop/call/call.h"
#include "interop/dlpack/format.h"
#include "interop/dlpack/stream.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/interop/capsule.h"

namespace tracejit::python {
namespace {

constexpr const char* kCallName = "tracejit.call";

interop::Call& UnwrapCall(PyObject* capsule) {
  void* call = PyCapsule_GetPointer(capsule, kCallName);
  if (call == nullptr) ThrowPending();
  return *static_cast<interop::Call*>(call);
}

Object WrapCall(interop::Call call) {
  auto owned = std::make_unique<interop::Call>(std::move(call));
  Object capsule = Own(PyCapsule_New(owned.get(), kCallName, [](PyObject* self) {
    delete static_cast<interop::Call*>(PyCapsule_GetPointer(self, kCallName));
  }));
  std::ignore = owned.release();
  return capsule;
}

// From a DLPack capsule or an array.
interop::Imported ToInput(PyObject* object) {
  if (const array::Array* array = UnwrapOrNull(object)) return {interop::ToTensor(*array)};
  return interop::Import(Consume(object));
}

std::vector<Object> WrapTensors(absl::Span<const interop::Tensor> tensors) {
  std::vector<Object> objects;
  for (const interop::Tensor& tensor : tensors) objects.push_back(Wrap(interop::ToArray(tensor)));
  return objects;
}

Object RecordCall(const Arguments& args) {
  const std::vector<Object> sources = Items(args[1]);
  const std::vector<Object> watched = Items(args[2]);
  std::vector<interop::Call::Input> inputs;
  inputs.reserve(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    inputs.push_back({ToInput(sources[i].get()), i < watched.size() && AsBool(watched[i].get())});
  }
  const auto function = [&](absl::Span<const interop::Tensor> tensors) {
    const Object results = Call(args[0], {NewList(WrapTensors(tensors)).get()});
    std::vector<interop::Tensor> outputs;
    for (const Object& result : Items(results.get())) {
      outputs.push_back(interop::ToTensor(RequireArray(args.call, result.get())));
    }
    return outputs;
  };
  return WrapCall({static_cast<uint32_t>(AsInt(args[3])), std::move(inputs), function});
}

Object DeriveCall(const Arguments& args) {
  std::vector<std::optional<interop::Imported>> seeds;
  for (const Object& seed : Items(args[2])) {
    seeds.emplace_back();
    if (seed.get() != Py_None) seeds.back() = ToInput(seed.get());
  }
  const ad::Mode mode = AsBool(args[1]) ? ad::Mode::kForward : ad::Mode::kBackward;
  return WrapCall(UnwrapCall(args[0]).Derive(mode, std::move(seeds), AsBool(args[3])));
}

Object FinishCalls(const Arguments& args) {
  const std::vector<Object> objects = Items(args[0]);
  std::vector<interop::Call*> calls;
  calls.reserve(objects.size());
  for (const Object& object : objects) calls.push_back(&UnwrapCall(object.get()));
  std::vector<Object> capsules;
  for (interop::Exported& exported : interop::Call::Finish(calls)) {
    if (const interop::Stream stream = interop::ConsumerStream(exported.backend)) {
      interop::HandOver(exported.backend, stream);
    }
    capsules.push_back(ToCapsule(std::move(exported), /*versioned=*/false));
  }
  return NewList(capsules);
}

Object Placeholder(const Arguments& args) {
  return Wrap(interop::ToArray(
      interop::Placeholder(AsBool(args[2]) ? BackendId::kCuda : BackendId::kCpu,
                           interop::TypeNamed(AsString(args[0])), ToShape(args.call, args[1]))));
}

Object Describe(const Arguments& args) {
  const interop::Tensor tensor = interop::ToTensor(RequireArray(args.call, args[0]));
  return NewTuple({NewString(interop::DtypeName(tensor.value.type())), NewIntTuple(tensor.shape),
                   NewBool(tensor.value.backend() == BackendId::kCuda)});
}

}  // namespace

void BindForeignCalls(PyObject* module) {
  Define(module, "record_foreign_call(function, inputs, watched, flags)",
         "Traces a function from a list of tensors to a list of arrays, and returns the call.\n\n"
         "Each input is an array, or a DLPack capsule whose memory is borrowed.",
         RecordCall);
  Define(module, "derive_call(call, forward, seeds, differentiable)",
         "Traces a derivative of a call, and returns it as another.", DeriveCall);
  Define(module, "finish_calls(calls)",
         "Evaluates calls together, and returns all their outputs as DLPack capsules.",
         FinishCalls);
  Define(module, "call_outputs(call)", "Returns the outputs of an unfinished call as tensors.",
         [](const Arguments& args) { return NewList(WrapTensors(UnwrapCall(args[0]).outputs())); });
  Define(module, "placeholder(dtype, shape, cuda)", "Returns a tensor that cannot be read.",
         Placeholder);
  Define(module, "describe_tensor(array)", "Returns the arguments for an array's placeholder.",
         Describe);
  Check(PyModule_AddObjectRef(module, "PLACEHOLDER_READ",
                              NewString(interop::kPlaceholderRead).get()));
}

}  // namespace tracejit::python
