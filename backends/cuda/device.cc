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

Device::Device(int ordinal, DeviceInfo info)
    : Context(info.handle), ordinal_(ordinal), info_(std::move(info)), stream_(*this) {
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

void Device::OpenPoolToPeers() {
  if (pool_ == nullptr) return;
  std::call_once(opened_pool_, [&] {
    const ContextScope scope(*this);
    for (int ordinal = 0; ordinal < GetDriver().device_count; ++ordinal) {
      if (ordinal == ordinal_) continue;
      CUdevice peer = 0;
      int can_access = 0;
      TRACEJIT_CUDA_CALL(cuDeviceGet, &peer, ordinal);
      TRACEJIT_CUDA_CALL(cuDeviceCanAccessPeer, &can_access, peer, info_.handle);
      if (can_access == 0) continue;
      const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, ordinal},
                                      CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
      // A machine may have more peers than one device can serve. That is no reason to refuse an
      // export, which most likely stays on this device.
      GetDriver().cuMemPoolSetAccess(pool_, &access, 1);
    }
  });
}

std::shared_ptr<const Fence> Device::Keep(const std::shared_ptr<const void>& resources) try {
  std::shared_ptr<const Fence> fence = stream_.Mark();
  const std::lock_guard lock(kept_mutex_);
  kept_.push_back({fence, resources});
  return fence;
} catch (const std::exception&) {
  Dispose("cuStreamSynchronize",
          [&] { return GetDriver().cuStreamSynchronize(stream_.GetQuietly()); });
  throw;
}

std::shared_ptr<const Fence> Device::KeepUntilDone(const std::shared_ptr<const void>& resources) {
  std::shared_ptr<const Fence> fence = Keep(resources);
  std::shared_ptr<const Fence> overdue;
  {
    const std::lock_guard lock(kept_mutex_);
    if (kept_.size() > kMostKept) overdue = kept_.front().fence;
  }
  if (overdue) overdue->Wait();
  if (overdue || !Stream::InBatch()) Collect();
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
      const std::lock_guard lock(kept_mutex_);
      if (kept_.empty()) return;
      oldest = kept_.front();
    }
    if (!oldest.fence->IsPassed()) return;
    const std::lock_guard lock(kept_mutex_);
    if (!kept_.empty() && kept_.front().fence == oldest.fence) kept_.pop_front();
  }
}

void Device::Synchronize() {
  const ContextScope scope(*this);
  TRACEJIT_CUDA_CALL(cuStreamSynchronize, stream_.Get());
  Collect();
  ThrowPostponed();
}

void Device::Trim() {
  const ContextScope scope(*this);
  Synchronize();
  stream_.DropGraphs();
  if (release_idle_memory_) release_idle_memory_();
  if (pool_ == nullptr) return;
  // The pool keeps what it has not seen the stream free.
  Synchronize();
  TRACEJIT_CUDA_CALL(cuMemPoolTrimTo, pool_, 0);
}

}  // namespace tracejit::cuda
