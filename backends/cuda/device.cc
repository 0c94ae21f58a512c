#include "backends/cuda/device.h"

#include <array>
#include <cstddef>
#include <exception>
#include <limits>
#include <utility>

namespace tracejit::cuda {
namespace {

// Bounds the memory that the host ties up by running ahead of the device.
constexpr size_t kMostKept = 256;
// Earlier pools cannot tell their size.
constexpr int kOldestVersionForPools = 11030;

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
  info.has_pools = GetDriver().version >= kOldestVersionForPools &&
                   get(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0;
  info.is_prohibited = get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_PROHIBITED;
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
  const CUresult created = GetDriver().cuEventCreate(&event_, CU_EVENT_DISABLE_TIMING);
  if (created == CUDA_ERROR_OUT_OF_MEMORY) {
    TRACEJIT_CUDA_CALL(cuStreamSynchronize, WorkStream());
    event_ = nullptr;
    is_passed_ = true;
    return;
  }
  Check(created, "cuEventCreate");
  const CUresult result = GetDriver().cuEventRecord(event_, WorkStream());
  if (result != CUDA_SUCCESS) TRACEJIT_CUDA_CALL(cuEventDestroy, event_);
  Check(result, "cuEventRecord");
}

Fence::~Fence() {
  if (event_ == nullptr) return;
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
  if (is_passed_) return;
  const ContextScope scope(device_);
  TRACEJIT_CUDA_CALL(cuStreamWaitEvent, stream, event_, CU_EVENT_WAIT_DEFAULT);
}

Device::Device(int ordinal) : ordinal_(ordinal), info_(QueryDevice(ordinal)) {
  TRACEJIT_CUDA_CALL(cuDevicePrimaryCtxRetain, &context_, info_.handle);
  if (info_.has_pools) CreatePool();
}

// The default pool's settings belong to the whole process.
void Device::CreatePool() {
  const ContextScope scope(*this);
  CUmemPoolProps properties = {};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal_};
  CUmemoryPool pool = nullptr;
  const CUresult result = GetDriver().cuMemPoolCreate(&pool, &properties);
  // Plain allocation may work all the same, as when the address space is limited.
  if (result == CUDA_ERROR_NOT_SUPPORTED || result == CUDA_ERROR_NOT_PERMITTED ||
      result == CUDA_ERROR_OUT_OF_MEMORY) {
    return;
  }
  Check(result, "cuMemPoolCreate");
  cuuint64_t keep_all = std::numeric_limits<cuuint64_t>::max();
  TRACEJIT_CUDA_CALL(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
  pool_ = pool;
}

std::shared_ptr<const Fence> Device::Keep(const std::shared_ptr<const void>& resources) try {
  auto fence = std::make_shared<const Fence>(*this);
  const std::lock_guard lock(mutex_);
  kept_.push_back({fence, resources});
  return fence;
} catch (const std::exception&) {
  Dispose("cuStreamSynchronize", [] { return GetDriver().cuStreamSynchronize(WorkStream()); });
  throw;
}

std::shared_ptr<const Fence> Device::KeepUntilDone(const std::shared_ptr<const void>& resources) {
  std::shared_ptr<const Fence> fence = Keep(resources);
  std::shared_ptr<const Fence> overdue;
  {
    const std::lock_guard lock(mutex_);
    if (kept_.size() > kMostKept) overdue = kept_.front().fence;
  }
  if (overdue) overdue->Wait();
  Collect();
  return fence;
}

void Device::Retire(const std::shared_ptr<const void>& resources) noexcept {
  try {
    Keep(resources);
  } catch (const std::exception&) {
    return;  // They may go at once.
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

void Device::Trim() {
  const ContextScope scope(*this);
  Synchronize();
  if (pool_ != nullptr) TRACEJIT_CUDA_CALL(cuMemPoolTrimTo, pool_, 0);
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
