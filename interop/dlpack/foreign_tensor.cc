#include "interop/dlpack/foreign_tensor.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "ir/base/error.h"

namespace tracejit::interop {
namespace {

constinit std::atomic<bool> stopped = false;
constinit std::atomic<int> running_deleters = 0;

// A forked child has none of the threads that were counted.
const bool kForkSafe = pthread_atfork(nullptr, nullptr, [] { running_deleters = 0; }) == 0;

template <typename Managed>
void Release(Managed* tensor) {
  if (tensor == nullptr || tensor->deleter == nullptr) return;
  ++running_deleters;
  if (!stopped) tensor->deleter(tensor);
  --running_deleters;
}

}  // namespace

ForeignTensor::~ForeignTensor() {
  Release(plain_);
  Release(versioned_);
}

const DLTensor& ForeignTensor::view() const {
  if (versioned_ == nullptr) return plain_->dl_tensor;
  if (versioned_->version.major != DLPACK_MAJOR_VERSION) {
    Fail(ErrorKind::kValue, "tracejit: the tensor uses DLPack ", versioned_->version.major, ".",
         versioned_->version.minor, ", and only version ", DLPACK_MAJOR_VERSION,
         " is known. Ask its producer for that version.");
  }
  return versioned_->dl_tensor;
}

void StopReleasingForeignTensors() {
  stopped = true;
  while (running_deleters > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace tracejit::interop
