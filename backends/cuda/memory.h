// A device's memory, and copies between it and the host.

#ifndef BACKENDS_CUDA_MEMORY_H_
#define BACKENDS_CUDA_MEMORY_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/types/span.h"
#include "backends/backend.h"
#include "backends/cuda/block_cache.h"
#include "backends/cuda/device.h"
#include "backends/cuda/released_exports.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"

namespace tracejit::cuda {

inline uint64_t AddressOf(const Buffer& buffer) {
  return reinterpret_cast<uintptr_t>(buffer.data());
}

// Host memory that the device can reach, aligned to 64 bytes.
struct PinnedBlock {
  std::byte* host = nullptr;
  uint64_t device = 0;
};

// Any thread may use it. Like its device, it is never destroyed.
class DeviceMemory {
 public:
  explicit DeviceMemory(Device& device);

  Device& device() const { return device_; }

  // An AsyncBuffer. Its memory is used again in the order of the stream, so it may be dropped as
  // soon as its last user is launched. Before throwing ErrorKind::kMemory, it trims and retries.
  Ref<Buffer> Allocate(Type type, size_t count);
  Backend::MemoryUse memory_use() const;

  // The block is used again once it is dropped, so the device must be done with it by then.
  std::shared_ptr<const PinnedBlock> Pin(size_t size);

  // The host's memory is free for other use on return. An upload waits only if tens of MiB of
  // earlier ones have yet to arrive.
  void Upload(uint64_t target, const void* source, size_t size);
  void Download(void* target, uint64_t source, size_t size);
  void Copy(uint64_t target, uint64_t source, size_t size);
  Ref<Buffer> UploadWords(absl::Span<const uint64_t> words);

  // Keeps the borrowed ones among `buffers` until the work launched so far is done, since their
  // owner's allocator knows nothing of it.
  void KeepBorrowed(absl::Span<const Buffer* const> buffers);

  ReleasedExports& released_exports() { return released_exports_; }

 private:
  class OwnBuffer;
  struct StagedPiece {
    std::shared_ptr<const Fence> fence;
    size_t size = 0;
  };

  CUdeviceptr AllocateFromDriver(size_t capacity);
  void FreeInDriver(CUdeviceptr address) noexcept;
  void Recycle(CUdeviceptr address, size_t capacity) noexcept;
  void FreeIdleBlocks() noexcept;
  void UploadPiece(uint64_t target, const std::byte* source, size_t size);

  Device& device_;
  std::atomic<size_t> buffer_count_ = 0;
  std::atomic<size_t> live_bytes_ = 0;
  BlockCache cache_;
  ReleasedExports released_exports_;

  std::mutex mutex_;
  std::deque<StagedPiece> staged_;  // The latest large pieces of uploads.
  size_t staged_bytes_ = 0;
  std::array<std::vector<PinnedBlock>, 64> idle_blocks_;  // By the logarithm of their size.
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_MEMORY_H_
