// Ownership of a tensor that another library handed over through DLPack.

#ifndef INTEROP_DLPACK_FOREIGN_TENSOR_H_
#define INTEROP_DLPACK_FOREIGN_TENSOR_H_

#include <dlpack/dlpack.h>

#include <utility>

namespace tracejit::interop {

// Calls the producer's deleter once, on whichever thread destroys it.
class ForeignTensor {
 public:
  explicit ForeignTensor(DLManagedTensor* tensor) : plain_(tensor) {}
  explicit ForeignTensor(DLManagedTensorVersioned* tensor) : versioned_(tensor) {}
  ForeignTensor(ForeignTensor&& other) noexcept
      : plain_(std::exchange(other.plain_, nullptr)),
        versioned_(std::exchange(other.versioned_, nullptr)) {}
  ForeignTensor& operator=(ForeignTensor&&) = delete;
  ~ForeignTensor();

  // Throws if the tensor has a major version whose layout is unknown.
  const DLTensor& view() const;

 private:
  DLManagedTensor* plain_ = nullptr;
  DLManagedTensorVersioned* versioned_ = nullptr;
};

// Waits for the deleters that are running, and calls no more. It is for the start of an
// interpreter's shutdown, after which a deleter may end its thread or use a library that is gone.
void StopReleasingForeignTensors();

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_FOREIGN_TENSOR_H_
