#include "python/ext/interop/calls.h"

#include <optional>
#include <utility>
#include <vector>

#include "interop/dlpack/stream.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/interop/capsule.h"

namespace tracejit::python {
namespace {

// From a DLPack capsule or an array.
interop::Imported ToInput(PyObject* object) {
  if (const array::Array* array = UnwrapOrNull(object)) return {interop::ToTensor(*array)};
  return interop::Import(Consume(object));
}

Object ToCapsules(std::vector<interop::Exported> exports) {
  std::vector<Object> capsules;
  for (interop::Exported& exported : exports) {
    if (const interop::Stream stream = interop::ConsumerStream(exported.backend)) {
      interop::HandOver(exported.backend, stream);
    }
    capsules.push_back(ToCapsule(std::move(exported), /*versioned=*/false));
  }
  return NewList(capsules);
}

}  // namespace

Object WrapTensors(absl::Span<const interop::Tensor> tensors) {
  std::vector<Object> objects;
  for (const interop::Tensor& tensor : tensors) objects.push_back(Wrap(interop::ToArray(tensor)));
  return NewList(objects);
}

interop::Call RecordCall(PyObject* function, PyObject* inputs, PyObject* watched, uint32_t flags) {
  const std::vector<Object> sources = Items(inputs);
  const std::vector<Object> is_watched = Items(watched);
  std::vector<interop::Call::Input> imported;
  imported.reserve(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    imported.push_back(
        {ToInput(sources[i].get()), i < is_watched.size() && AsBool(is_watched[i].get())});
  }
  const auto body = [&](absl::Span<const interop::Tensor> tensors) {
    const Object results = Call(function, {WrapTensors(tensors).get()});
    std::vector<interop::Tensor> outputs;
    for (const Object& result : Items(results.get())) {
      outputs.push_back(interop::ToTensor(RequireArray("wrap", result.get())));
    }
    return outputs;
  };
  return {flags, std::move(imported), body};
}

interop::Call DeriveCall(const interop::Call& call, bool forward, PyObject* seeds,
                         bool differentiable) {
  std::vector<std::optional<interop::Imported>> imported;
  for (const Object& seed : Items(seeds)) {
    imported.emplace_back();
    if (seed.get() != Py_None) imported.back() = ToInput(seed.get());
  }
  return call.Derive(forward ? ad::Mode::kForward : ad::Mode::kBackward, std::move(imported),
                     differentiable);
}

Object FinishCalls(const std::vector<interop::Call*>& calls) {
  return ToCapsules(interop::Call::Finish(calls));
}

Object FinishBatch(interop::Call& call, PyObject* batch, PyObject* inputs) {
  std::vector<interop::Call::Members> members;
  for (const Object& input : Items(inputs)) {
    const std::vector<Object> pair = Items(input.get());
    members.push_back({interop::ToTensor(RequireArray("wrap", pair.at(0).get())).value.var(),
                       ToInput(pair.at(1).get())});
  }
  return ToCapsules(call.FinishBatch(ToShape("wrap", batch), std::move(members)));
}

}  // namespace tracejit::python
