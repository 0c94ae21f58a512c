#include "backends/cuda/block_cache.h"

#include <algorithm>
#include <functional>
#include <new>

namespace tracejit::cuda {

uint64_t BlockCache::Take(size_t size) {
  const std::lock_guard lock(mutex_);
  const auto found = heaps_.find(size);
  if (found == heaps_.end() || found->second.empty()) return 0;
  std::vector<uint64_t>& heap = found->second;
  std::ranges::pop_heap(heap, std::greater());
  const uint64_t address = heap.back();
  heap.pop_back();
  bytes_ -= size;
  --count_;
  return address;
}

bool BlockCache::Put(uint64_t address, size_t size) noexcept try {
  if (size > kLargestBlock) return false;
  const std::lock_guard lock(mutex_);
  std::vector<uint64_t>& heap = heaps_[size];
  heap.push_back(address);
  std::ranges::push_heap(heap, std::greater());
  bytes_ += size;
  ++count_;
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void BlockCache::Empty(absl::FunctionRef<void(uint64_t)> release) {
  decltype(heaps_) heaps;
  {
    const std::lock_guard lock(mutex_);
    heaps.swap(heaps_);
    bytes_ = 0;
    count_ = 0;
  }
  for (const auto& [size, heap] : heaps) std::ranges::for_each(heap, release);
}

}  // namespace tracejit::cuda
