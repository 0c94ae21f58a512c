// A GPU: its primary context, its pool of memory, and the order of the work in it.
//
// All work goes to the context's legacy default stream. PyTorch uses that stream unless told
// otherwise, so memory that the two share is read, written and freed in program order.

#ifndef BACKENDS_CUDA_DEVICE_H_
#define BACKENDS_CUDA_DEVICE_H_

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "backends/cuda/driver.h"

namespace tracejit::cuda {

class Device;

inline CUstream WorkStream() { return CU_STREAM_LEGACY; }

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

// Makes a device's context current on this thread, and later restores the one that was.
class ContextScope {
 public:
  explicit ContextScope(Device& device);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Device& device_;
  bool has_pushed_ = false;
};

// Marks the end of the work that had been launched when it was made. If the driver has no memory
// for an event, it waits for that work instead.
class Fence {
 public:
  explicit Fence(Device& device);
  ~Fence();
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;

  bool IsPassed() const;
  void Wait() const;
  // Makes later work on `stream` wait, and not the host.
  void HoldBack(CUstream stream) const;

 private:
  Device& device_;
  CUevent event_ = nullptr;
  mutable std::atomic<bool> is_passed_ = false;
};

// Any thread may use a device. It is never destroyed, since the driver may be gone by then.
class Device {
 public:
  explicit Device(int ordinal);

  int ordinal() const { return ordinal_; }
  const DeviceInfo& info() const { return info_; }
  CUcontext context() const { return context_; }
  // Null if the device has no stream-ordered allocation.
  CUmemoryPool pool() const { return pool_; }

  // Keeps `resources` until the work launched so far is done. A later call on any thread drops
  // them.
  std::shared_ptr<const Fence> KeepUntilDone(const std::shared_ptr<const void>& resources);
  // The same for destructors: it does not throw, and drops nothing else.
  void Retire(const std::shared_ptr<const void>& resources) noexcept;
  // Drops what need not be kept any longer.
  void Collect();
  void Synchronize();
  // Waits for the device, and returns the pool's unused memory to the driver.
  void Trim();

  // Makes a driver call that needs memory. If there is none, it trims and calls once more.
  template <typename Call>
  CUresult WithRoom(Call call) {
    const CUresult result = call();
    if (result != CUDA_ERROR_OUT_OF_MEMORY) return result;
    Trim();
    return call();
  }

  // For destructors: runs `release` in the context, and leaves a failure for Synchronize() to
  // throw.
  template <typename Release>
  void Dispose(const char* call, Release release) noexcept {
    CUresult result = GetDriver().cuCtxPushCurrent(context_);
    if (result == CUDA_SUCCESS) {
      result = release();
      PopContext();
    }
    Postpone(result, call);
  }

 private:
  friend class ContextScope;

  struct Kept {
    std::shared_ptr<const Fence> fence;
    std::shared_ptr<const void> resources;
  };

  void CreatePool();
  // `resources` stay with the caller. If this throws, the device is done with them.
  std::shared_ptr<const Fence> Keep(const std::shared_ptr<const void>& resources);
  void PopContext() noexcept;
  void Postpone(CUresult result, const char* call) noexcept;

  int ordinal_;
  DeviceInfo info_;
  CUcontext context_ = nullptr;
  CUmemoryPool pool_ = nullptr;

  std::mutex mutex_;
  std::deque<Kept> kept_;
  CUresult failure_ = CUDA_SUCCESS;
  const char* failed_call_ = nullptr;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_DEVICE_H_
