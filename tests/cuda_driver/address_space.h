// The memory of all devices, and pinned host memory.
//
// A device address is never reused and means nothing to the host, which crashes if it reads one.

#ifndef TESTS_CUDA_DRIVER_ADDRESS_SPACE_H_
#define TESTS_CUDA_DRIVER_ADDRESS_SPACE_H_

#include <array>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "tests/cuda_driver/ptx/kernel_memory.h"
#include "tests/cuda_driver/settings.h"

namespace cuda_stand_in {

// The device of pinned host memory, and in `Find` any device.
inline constexpr int kHost = -1;

struct Pool {
  int device = 0;
  uint64_t release_threshold = 0;
  uint64_t reserved = 0;  // Taken from the device.
  uint64_t used = 0;
  uint32_t peers = 0;    // A bit for each other device that may use its memory.
  uint64_t freeing = 0;  // Freed in a stream that has not got that far.
};

struct Allocation {
  struct Free {
    void operator()(uint8_t* bytes) const { std::free(bytes); }
  };

  uint64_t address = 0;
  uint64_t size = 0;
  int device = kHost;
  Pool* pool = nullptr;
  bool mapped = false;                   // Host memory whose device pointer may be asked for.
  std::unique_ptr<uint8_t, Free> bytes;  // Null until the allocation is committed.
  uint64_t freed_at = UINT64_MAX;        // When a free was requested, on the clock of calls.
  // For a free in a stream: whether the work that is running is ordered before it.
  std::function<bool()> is_still_usable;

  bool is_freed() const { return freed_at != UINT64_MAX; }
};

class AddressSpace {
 public:
  // Accounts for device memory, and gives an address that cannot be used before `Commit`.
  uint64_t Reserve(int device, uint64_t size, Pool* pool);
  // Backs an allocation with poison, unless it is gone already.
  void Commit(uint64_t address);
  uint64_t AllocateOnDevice(int device, uint64_t size);
  uint64_t AllocateOnHost(uint64_t size, bool mapped);

  // Marks the allocation that starts at `address` as freed by the call at `time`. Work from earlier
  // calls may use it until `Remove`, if `is_still_usable` is empty or says so.
  void RequestFree(uint64_t address, bool on_host, uint64_t time,
                   std::function<bool()> is_still_usable = nullptr);
  void Remove(uint64_t address);
  void RemoveAll(int device);

  // The allocation that holds `address`, or null.
  const Allocation* Holding(uint64_t address) const;
  // For checking the arguments of a call. Throws CUDA_ERROR_INVALID_VALUE.
  void CheckRange(uint64_t address, uint64_t size) const;
  // For work on `device` from the call at `time`. Throws CUDA_ERROR_ILLEGAL_ADDRESS.
  Mapping Find(uint64_t address, uint64_t size, int device, uint64_t time) const;

  static bool IsDeviceAddress(uint64_t address);
  uint64_t FreeBytes(int device) const;

  // Lets `device` use the memory of `owner` that is not from a pool.
  void EnablePeerAccess(int device, int owner) { peers_[owner] |= 1U << device; }

  Pool& CreatePool(int device) { return pools_.emplace_back(Pool{device}); }
  void Trim(Pool& pool, uint64_t keep);
  // What a wait on the host does to pools.
  void TrimToThresholds();

 private:
  const Allocation& Check(uint64_t address, uint64_t size, uint64_t time, CUresult result) const;

  std::map<uint64_t, Allocation> allocations_;
  std::deque<Pool> pools_;
  std::array<uint64_t, kMaxDevices> taken_{};
  std::array<uint32_t, kMaxDevices> peers_{};
  uint64_t addresses_used_ = 0;
};

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_ADDRESS_SPACE_H_
