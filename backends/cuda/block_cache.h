// Blocks of device memory that are kept for reuse without a call to the driver.
//
// Of the blocks of one size it gives the lowest, whatever the order in which they came back. So a
// program that repeats itself gets the same addresses, and its CUDA graphs need no change.

#ifndef BACKENDS_CUDA_BLOCK_CACHE_H_
#define BACKENDS_CUDA_BLOCK_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

namespace tracejit::cuda {

// Any thread may use it.
class BlockCache {
 public:
  // A kernel over a larger block takes far longer than the driver's calls.
  static constexpr size_t kLargestBlock = size_t{32} << 20;
  static constexpr size_t kMostBytes = size_t{512} << 20;
  static constexpr size_t kMostBlocks = 1 << 14;

  // Zero if there is no block of just this size.
  uint64_t Take(size_t size);
  // Gives false if it does not keep the block.
  bool Put(uint64_t address, size_t size) noexcept;
  // Gives up all blocks. `release` runs without the lock.
  void Empty(absl::FunctionRef<void(uint64_t)> release);

  size_t bytes() const { return bytes_; }
  bool is_full() const { return bytes_ >= kMostBytes || count_ >= kMostBlocks; }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<size_t, std::vector<uint64_t>> heaps_;  // By size.
  std::atomic<size_t> bytes_ = 0;
  std::atomic<size_t> count_ = 0;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_BLOCK_CACHE_H_
