// A GPU: its primary context, its stream, its pool of memory, and what its work still needs.

#ifndef BACKENDS_CUDA_DEVICE_H_
#define BACKENDS_CUDA_DEVICE_H_

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "backends/cuda/context.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/stream.h"

namespace tracejit::cuda {

struct DeviceInfo {
  CUdevice handle = 0;
  std::string name;
  int sm = 0;  // The compute capability, times ten.
  int multiprocessors = 0;
  bool has_pools = false;
  bool is_prohibited = false;  // By its compute mode.
};

// Creates no context. The driver must be usable.
DeviceInfo QueryDevice(int ordinal);

// Any thread may use a device. Like its context, it is never destroyed.
class Device : public Context {
 public:
  explicit Device(int ordinal) : Device(ordinal, QueryDevice(ordinal)) {}

  int ordinal() const { return ordinal_; }
  const DeviceInfo& info() const { return info_; }
  Stream& stream() { return stream_; }
  // Null if the device has no stream-ordered allocation.
  CUmemoryPool pool() const { return pool_; }

  // Lets the devices that can reach this one use the pool's memory. A library that has enabled peer
  // access takes that for granted, but a pool does not follow the contexts' settings.
  void OpenPoolToPeers();

  // Keeps `resources` until the work launched so far is done. A later call on any thread drops
  // them.
  std::shared_ptr<const Fence> KeepUntilDone(const std::shared_ptr<const void>& resources);
  // The same for destructors: it does not throw, and drops nothing else.
  void Retire(const std::shared_ptr<const void>& resources) noexcept;
  // Drops what need not be kept any longer.
  void Collect();
  void Synchronize();
  // Waits for the device, and returns all unused memory to the driver.
  void Trim();
  // Trim() calls `release`, which frees the memory that is kept for reuse.
  void OnTrim(std::function<void()> release) { release_idle_memory_ = std::move(release); }

  // Makes a driver call that needs memory. If there is none, it trims and calls once more.
  template <typename Call>
  CUresult WithRoom(Call call) {
    const CUresult result = call();
    if (result != CUDA_ERROR_OUT_OF_MEMORY) return result;
    Trim();
    return call();
  }

 private:
  struct Kept {
    std::shared_ptr<const Fence> fence;
    std::shared_ptr<const void> resources;
  };

  Device(int ordinal, DeviceInfo info);

  void CreatePool();
  // `resources` stay with the caller. If this throws, the device is done with them.
  std::shared_ptr<const Fence> Keep(const std::shared_ptr<const void>& resources);

  int ordinal_;
  DeviceInfo info_;
  Stream stream_;
  CUmemoryPool pool_ = nullptr;
  std::once_flag opened_pool_;
  std::function<void()> release_idle_memory_;

  std::mutex kept_mutex_;
  std::deque<Kept> kept_;
};

// Lets the driver calls of several launches share one ContextScope. A batch makes no such calls.
class LaunchScope {
 public:
  explicit LaunchScope(Device& device) {
    if (!Stream::InBatch()) scope_.emplace(device);
  }

 private:
  std::optional<ContextScope> scope_;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_DEVICE_H_
