#include "tests/cuda_driver/address_space.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <new>
#include <utility>

#include "tests/cuda_driver/fault.h"

namespace cuda_stand_in {
namespace {

// Linux maps nothing here, with or without a sanitizer.
constexpr uint64_t kFirstDeviceAddress = 0x2000'0000'0000;
constexpr uint64_t kDeviceAddresses = 0x2000'0000'0000;
constexpr uint64_t kAlignment = 256;
constexpr uint64_t kGap = 1 << 20;

uint8_t* AllocatePoison(uint64_t size) {
  void* bytes = nullptr;
  if (posix_memalign(&bytes, kAlignment, size) != 0) throw std::bad_alloc();
  return static_cast<uint8_t*>(std::memset(bytes, kPoisonByte, size));
}

}  // namespace

bool AddressSpace::IsDeviceAddress(uint64_t address) {
  return address - kFirstDeviceAddress < kDeviceAddresses;
}

uint64_t AddressSpace::FreeBytes(int device) const {
  const uint64_t total = DeviceMemoryBytes();
  return total - std::min(total, taken_[device]);
}

uint64_t AddressSpace::Reserve(int device, uint64_t size, Pool* pool) {
  const uint64_t more = size - (pool ? std::min(size, pool->reserved - pool->used) : 0);
  if (more > FreeBytes(device)) Fail(CUDA_ERROR_OUT_OF_MEMORY);
  taken_[device] += more;
  if (pool) {
    pool->reserved += more;
    pool->used += size;
  }
  const uint64_t address = kFirstDeviceAddress + addresses_used_ + kAlignment;
  addresses_used_ += (size / kGap + 2) * kGap;
  allocations_.emplace(address, Allocation{address, size, device, pool});
  return address;
}

void AddressSpace::Commit(uint64_t address) {
  const auto found = allocations_.find(address);
  if (found != allocations_.end()) found->second.bytes.reset(AllocatePoison(found->second.size));
}

uint64_t AddressSpace::AllocateOnDevice(int device, uint64_t size) {
  const uint64_t address = Reserve(device, size, nullptr);
  Commit(address);
  return address;
}

uint64_t AddressSpace::AllocateOnHost(uint64_t size, bool mapped) {
  uint8_t* bytes = AllocatePoison(size);
  const auto address = reinterpret_cast<uint64_t>(bytes);
  Allocation allocation{address, size, kHost, nullptr, mapped};
  allocation.bytes.reset(bytes);
  allocations_.emplace(address, std::move(allocation));
  return address;
}

void AddressSpace::RequestFree(uint64_t address, bool on_host, uint64_t time,
                               std::function<bool()> is_still_usable) {
  const auto found = allocations_.find(address);
  if (found == allocations_.end() || found->second.is_freed() ||
      (found->second.device == kHost) != on_host) {
    Fail(CUDA_ERROR_INVALID_VALUE, Hex(address), " is not the start of a live ",
         on_host ? "host" : "device", " allocation");
  }
  Allocation& allocation = found->second;
  allocation.freed_at = time;
  allocation.is_still_usable = std::move(is_still_usable);
  if (allocation.pool) {
    allocation.pool->used -= allocation.size;
    allocation.pool->freeing += allocation.size;
  }
}

void AddressSpace::Remove(uint64_t address) {
  const auto node = allocations_.extract(address);
  if (node.empty()) return;
  const Allocation& allocation = node.mapped();
  if (allocation.pool) {
    (allocation.is_freed() ? allocation.pool->freeing : allocation.pool->used) -= allocation.size;
  } else if (allocation.device != kHost) {
    taken_[allocation.device] -= allocation.size;
  }
}

void AddressSpace::RemoveAll(int device) {
  for (auto next = allocations_.begin(); next != allocations_.end();) {
    const Allocation& allocation = (next++)->second;
    if (allocation.device == device) Remove(allocation.address);
  }
  for (Pool& pool : pools_) {
    if (pool.device == device) Trim(pool, 0);
  }
}

const Allocation* AddressSpace::Holding(uint64_t address) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  const Allocation& allocation = std::prev(after)->second;
  return address - allocation.address < allocation.size ? &allocation : nullptr;
}

const Allocation& AddressSpace::Check(uint64_t address, uint64_t size, uint64_t time,
                                      CUresult result) const {
  const Allocation* allocation = Holding(address);
  if (allocation == nullptr) {
    Fail(result, Hex(address),
         IsDeviceAddress(address) ? " is out of bounds or freed"
                                  : " is neither device memory nor pinned host memory");
  }
  if (size > allocation->size - (address - allocation->address)) {
    Fail(result, size, " bytes at offset ", address - allocation->address,
         " are out of bounds in an allocation of ", allocation->size);
  }
  if (time > allocation->freed_at) Fail(result, Hex(address), " is used after it was freed");
  return *allocation;
}

void AddressSpace::CheckRange(uint64_t address, uint64_t size) const {
  Check(address, size, UINT64_MAX, CUDA_ERROR_INVALID_VALUE);
}

Mapping AddressSpace::Find(uint64_t address, uint64_t size, int device, uint64_t time) const {
  const Allocation& allocation = Check(address, size, time, CUDA_ERROR_ILLEGAL_ADDRESS);
  if (allocation.bytes == nullptr) {
    Fail(CUDA_ERROR_ILLEGAL_ADDRESS, Hex(address), " is used before its stream allocated it");
  }
  if (allocation.is_still_usable && !allocation.is_still_usable()) {
    Fail(CUDA_ERROR_ILLEGAL_ADDRESS, Hex(address),
         " is freed by a stream that does not wait for this use");
  }
  if (device != kHost && allocation.device != kHost && allocation.device != device) {
    const uint32_t peers = allocation.pool ? allocation.pool->peers : peers_[allocation.device];
    if ((peers >> device & 1) == 0) {
      Fail(CUDA_ERROR_ILLEGAL_ADDRESS, Hex(address), " belongs to device ", allocation.device);
    }
  }
  return {allocation.address, allocation.size, allocation.bytes.get()};
}

void AddressSpace::Trim(Pool& pool, uint64_t keep) {
  const uint64_t reserved = std::min(pool.reserved, std::max(keep, pool.used + pool.freeing));
  taken_[pool.device] -= pool.reserved - reserved;
  pool.reserved = reserved;
}

void AddressSpace::TrimToThresholds() {
  for (Pool& pool : pools_) Trim(pool, pool.release_threshold);
}

}  // namespace cuda_stand_in
