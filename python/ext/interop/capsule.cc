#include "python/ext/interop/capsule.h"

#include <utility>

#include "ir/base/error.h"

namespace tracejit::python {
namespace {

template <typename Managed>
struct Names {
  static constexpr const char* kFresh = "dltensor";
  static constexpr const char* kUsed = "used_dltensor";
};
template <>
struct Names<DLManagedTensorVersioned> {
  static constexpr const char* kFresh = "dltensor_versioned";
  static constexpr const char* kUsed = "used_dltensor_versioned";
};

// Null unless `capsule` holds such a tensor.
template <typename Managed>
Managed* Find(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Names<Managed>::kFresh) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Names<Managed>::kFresh));
}

template <typename Managed>
Managed* Take(PyObject* capsule) {
  auto* tensor = Find<Managed>(capsule);
  if (tensor != nullptr) PyCapsule_SetName(capsule, Names<Managed>::kUsed);
  return tensor;
}

[[noreturn]] void FailEmpty(PyObject* capsule) {
  Fail(ErrorKind::kType, "tracejit: ", Repr(capsule),
       " holds no DLPack tensor. A capsule can be used only once.");
}

template <typename Managed>
Object Enclose(Managed* tensor) {
  PyObject* capsule = PyCapsule_New(tensor, Names<Managed>::kFresh, [](PyObject* self) {
    if (auto* unused = Take<Managed>(self)) unused->deleter(unused);
  });
  if (capsule == nullptr) tensor->deleter(tensor);
  return Own(capsule);
}

}  // namespace

interop::ForeignTensor Consume(PyObject* capsule) {
  if (auto* tensor = Take<DLManagedTensor>(capsule)) return interop::ForeignTensor(tensor);
  if (auto* tensor = Take<DLManagedTensorVersioned>(capsule)) return interop::ForeignTensor(tensor);
  FailEmpty(capsule);
}

const DLTensor& Peek(PyObject* capsule) {
  if (auto* tensor = Find<DLManagedTensor>(capsule)) return tensor->dl_tensor;
  auto* tensor = Find<DLManagedTensorVersioned>(capsule);
  if (tensor == nullptr || tensor->version.major != DLPACK_MAJOR_VERSION) FailEmpty(capsule);
  return tensor->dl_tensor;
}

Object ToCapsule(interop::Exported exported, bool versioned) {
  return versioned ? Enclose(interop::ToVersioned(std::move(exported)))
                   : Enclose(interop::ToManaged(std::move(exported)));
}

}  // namespace tracejit::python
