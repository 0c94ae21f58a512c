#include "backends/cuda/device.h"

#include <array>
#include <cstddef>
#include <exception>
#include <utility>

namespace tracejit::cuda {
namespace {

// Bounds the memory that the host ties up by running ahead of the device.
constexpr size_t kMostKept = 256;

}  // namespace

DeviceInfo QueryDevice(int ordinal) {
  DeviceInfo info;
  TRACEJIT_CUDA_CALL(cuDeviceGet, &info.handle, ordinal);
  std::array<char, 256> name = {};
  TRACEJIT_CUDA_CALL(cuDeviceGetName, name.data(), name.size() - 1, info.handle);
  info.name = name.data();
  const auto get = [&](CUdevice_attribute attribute) {
    int value = 0;
    TRACEJIT_CUDA_CALL(cuDeviceGetAttribute, &value, attribute, info.handle);
    return value;
  };
  info.sm = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  info.multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info.has_pools = get(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0;
  return info;
}

ContextScope::ContextScope(Device& device) : device_(device) {
  CUcontext current = nullptr;
  TRACEJIT_CUDA_CALL(cuCtxGetCurrent, &current);
  if (current == device.context()) return;
  TRACEJIT_CUDA_CALL(cuCtxPushCurrent, device.context());
  has_pushed_ = true;
}

ContextScope::~ContextScope() {
  if (has_pushed_) device_.PopContext();
}

Fence::Fence(Device& device) : device_(device) {
  const ContextScope scope(device);
  TRACEJIT_CUDA_CALL(cuEventCreate, &event_, CU_EVENT_DISABLE_TIMING);
  const CUresult result = GetDriver().cuEventRecord(event_, WorkStream());
  if (result != CUDA_SUCCESS) TRACEJIT_CUDA_CALL(cuEventDestroy, event_);
  Check(result, "cuEventRecord");
}

Fence::~Fence() {
  device_.Dispose("cuEventDestroy", [&] { return GetDriver().cuEventDestroy(event_); });
}

bool Fence::IsPassed() const {
  if (is_passed_) return true;
  const ContextScope scope(device_);
  const CUresult result = GetDriver().cuEventQuery(event_);
  if (result == CUDA_ERROR_NOT_READY) return false;
  Check(result, "cuEventQuery");
  is_passed_ = true;
  return true;
}

void Fence::Wait() const {
  if (is_passed_) return;
  const ContextScope scope(device_);
  TRACEJIT_CUDA_CALL(cuEventSynchronize, event_);
  is_passed_ = true;
}

void Fence::HoldBack(CUstream stream) const {
  const ContextScope scope(device_);
  TRACEJIT_CUDA_CALL(cuStreamWaitEvent, stream, event_, CU_EVENT_WAIT_DEFAULT);
}

Device::Device(int ordinal) : ordinal_(ordinal), info_(QueryDevice(ordinal)) {
  TRACEJIT_CUDA_CALL(cuDevicePrimaryCtxRetain, &context_, info_.handle);
}

std::shared_ptr<const Fence> Device::KeepUntilDone(std::shared_ptr<const void> resources) {
  auto fence = std::make_shared<const Fence>(*this);
  std::shared_ptr<const Fence> overdue;
  {
    const std::lock_guard lock(mutex_);
    kept_.push_back({fence, std::move(resources)});
    if (kept_.size() > kMostKept) overdue = kept_.front().fence;
  }
  if (overdue) overdue->Wait();
  Collect();
  return fence;
}

void Device::Retire(std::shared_ptr<const void> resources) noexcept {
  try {
    Kept kept = {std::make_shared<const Fence>(*this), std::move(resources)};
    const std::lock_guard lock(mutex_);
    kept_.push_back(std::move(kept));
  } catch (const std::exception&) {
    return;  // A context that cannot record an event runs nothing any more.
  }
}

void Device::Collect() {
  for (;;) {
    // The driver is called, and resources are dropped, outside of the lock.
    Kept oldest;
    {
      const std::lock_guard lock(mutex_);
      if (kept_.empty()) return;
      oldest = kept_.front();
    }
    if (!oldest.fence->IsPassed()) return;
    const std::lock_guard lock(mutex_);
    if (!kept_.empty() && kept_.front().fence == oldest.fence) kept_.pop_front();
  }
}

void Device::Synchronize() {
  const ContextScope scope(*this);
  TRACEJIT_CUDA_CALL(cuStreamSynchronize, WorkStream());
  Collect();
  const std::lock_guard lock(mutex_);
  Check(std::exchange(failure_, CUDA_SUCCESS), failed_call_);
}

void Device::PopContext() noexcept {
  CUcontext popped = nullptr;
  Postpone(GetDriver().cuCtxPopCurrent(&popped), "cuCtxPopCurrent");
}

void Device::Postpone(CUresult result, const char* call) noexcept {
  if (result == CUDA_SUCCESS) return;
  const std::lock_guard lock(mutex_);
  failure_ = result;
  failed_call_ = call;
}

}  // namespace tracejit::cuda
