#include "backends/cuda/memory.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <utility>

#include "backends/async.h"
#include "ir/base/error.h"

namespace tracejit::cuda {
namespace {

constexpr size_t kSmallestBlock = 64;
// Pinning is slow, so small blocks are cut from slabs.
constexpr size_t kSlabSize = size_t{64} << 10;
// An upload passes through pinned memory in pieces, and the device takes one while the next is
// filled. Small ones are bounded by their number, in Device::KeepUntilDone.
constexpr size_t kLargestPiece = size_t{4} << 20;
constexpr size_t kSmallPiece = size_t{256} << 10;
constexpr size_t kMostStagedBytes = size_t{64} << 20;

}  // namespace

class DeviceMemory::OwnBuffer : public AsyncBuffer {
 public:
  OwnBuffer(DeviceMemory& memory, CUdeviceptr address, size_t size, size_t capacity)
      : AsyncBuffer(std::bit_cast<void*>(address), size, Origin::kOwn),
        memory_(memory),
        capacity_(capacity) {
    ++memory_.buffer_count_;
    memory_.live_bytes_ += capacity_;
  }

  ~OwnBuffer() override {
    memory_.Recycle(AddressOf(*this), capacity_);
    --memory_.buffer_count_;
    memory_.live_bytes_ -= capacity_;
  }

 private:
  DeviceMemory& memory_;
  size_t capacity_;
};

DeviceMemory::DeviceMemory(Device& device) : device_(device), released_exports_(device) {
  device.OnTrim([this] {
    released_exports_.Drain();
    FreeIdleBlocks();
  });
}

Ref<Buffer> DeviceMemory::Allocate(Type type, size_t count) {
  const size_t packets = std::max<size_t>((count + Buffer::kPadding - 1) / Buffer::kPadding, 1);
  const size_t capacity = packets * Buffer::kPadding * SizeOf(type);
  CUdeviceptr address = cache_.Take(capacity);
  if (address == 0) {
    released_exports_.Collect();
    address = cache_.Take(capacity);
  }
  if (address == 0) address = AllocateFromDriver(capacity);
  try {
    return MakeRef<OwnBuffer>(*this, address, count * SizeOf(type), capacity);
  } catch (const std::bad_alloc&) {
    FreeInDriver(address);
    throw;
  }
}

CUdeviceptr DeviceMemory::AllocateFromDriver(size_t capacity) {
  const ContextScope scope(device_);
  CUdeviceptr address = 0;
  const CUresult result = device_.WithRoom([&] {
    const Driver& driver = GetDriver();
    if (device_.pool() == nullptr) return driver.cuMemAlloc(&address, capacity);
    // Queued launches know nothing of this memory, so it may overtake them.
    return driver.cuMemAllocFromPoolAsync(&address, capacity, device_.pool(), Stream::Unordered());
  });
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    Fail(ErrorKind::kMemory, "tracejit: ", device_.info().name, " has no room for ", capacity,
         " more bytes; arrays hold ", live_bytes_.load(),
         ". Free some arrays or another library's cache, or use smaller arrays.");
  }
  Check(result, "cuMemAlloc");
  return address;
}

void DeviceMemory::FreeInDriver(CUdeviceptr address) noexcept {
  device_.Dispose("cuMemFree", [&] {
    const Driver& driver = GetDriver();
    CUstream stream = device_.stream().GetQuietly();
    if (device_.pool() != nullptr) return driver.cuMemFreeAsync(address, stream);
    const CUresult result = driver.cuStreamSynchronize(stream);
    return result == CUDA_SUCCESS ? driver.cuMemFree(address) : result;
  });
}

void DeviceMemory::Recycle(CUdeviceptr address, size_t capacity) noexcept {
  // A cache that is full holds mostly sizes that the program has done with.
  if (cache_.is_full()) FreeIdleBlocks();
  if (!cache_.Put(address, capacity)) FreeInDriver(address);
}

void DeviceMemory::FreeIdleBlocks() noexcept {
  cache_.Empty([this](uint64_t address) { FreeInDriver(address); });
}

Backend::MemoryUse DeviceMemory::memory_use() const {
  Backend::MemoryUse use = {
      .buffers = buffer_count_, .live_bytes = live_bytes_, .cached_bytes = cache_.bytes()};
  if (device_.pool() == nullptr) return use;
  const ContextScope scope(device_);
  cuuint64_t reserved = 0;
  TRACEJIT_CUDA_CALL(cuMemPoolGetAttribute, device_.pool(), CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                     &reserved);
  use.cached_bytes = reserved - std::min<size_t>(reserved, use.live_bytes);
  return use;
}

std::shared_ptr<const PinnedBlock> DeviceMemory::Pin(size_t size) {
  size = std::bit_ceil(std::max(size, kSmallestBlock));
  std::vector<PinnedBlock>& idle = idle_blocks_[std::countr_zero(size)];
  std::unique_lock lock(mutex_);
  if (idle.empty()) {
    const ContextScope scope(device_);
    const size_t slab_size = std::max(size, kSlabSize);
    void* host = nullptr;
    CUdeviceptr address = 0;
    TRACEJIT_CUDA_CALL(cuMemHostAlloc, &host, slab_size, CU_MEMHOSTALLOC_DEVICEMAP);
    TRACEJIT_CUDA_CALL(cuMemHostGetDevicePointer, &address, host, 0);
    // With room for every block, returning one cannot fail.
    idle.reserve(idle.capacity() + slab_size / size);
    for (size_t offset = 0; offset < slab_size; offset += size) {
      idle.push_back({static_cast<std::byte*>(host) + offset, address + offset});
    }
  }
  auto* block = new PinnedBlock(idle.back());
  idle.pop_back();
  lock.unlock();
  return {block, [this, &idle](const PinnedBlock* returned) {
            const std::lock_guard guard(mutex_);
            idle.push_back(*returned);
            delete returned;
          }};
}

void DeviceMemory::UploadPiece(uint64_t target, const std::byte* source, size_t size) {
  std::shared_ptr<const PinnedBlock> staging;
  try {
    staging = Pin(size);
  } catch (const Error& error) {
    // The system may limit pinned memory.
    if (error.kind() != ErrorKind::kMemory) throw;
    TRACEJIT_CUDA_CALL(cuMemcpyHtoDAsync, target, source, size, device_.stream().Get());
    return device_.Synchronize();
  }
  std::memcpy(staging->host, source, size);
  TRACEJIT_CUDA_CALL(cuMemcpyHtoDAsync, target, staging->host, size, device_.stream().Get());
  std::shared_ptr<const Fence> fence = device_.KeepUntilDone(staging);
  if (size <= kSmallPiece) return;

  std::shared_ptr<const Fence> overdue;
  {
    const std::lock_guard lock(mutex_);
    staged_.push_back({std::move(fence), size});
    for (staged_bytes_ += size; staged_bytes_ > kMostStagedBytes; staged_.pop_front()) {
      staged_bytes_ -= staged_.front().size;
      overdue = std::move(staged_.front().fence);
    }
  }
  if (overdue == nullptr) return;
  overdue->Wait();
  device_.Collect();
}

void DeviceMemory::Upload(uint64_t target, const void* source, size_t size) {
  if (size == 0) return;
  const ContextScope scope(device_);
  for (size_t offset = 0; offset < size; offset += kLargestPiece) {
    UploadPiece(target + offset, static_cast<const std::byte*>(source) + offset,
                std::min(size - offset, kLargestPiece));
  }
}

void DeviceMemory::Download(void* target, uint64_t source, size_t size) {
  if (size == 0) return;
  const ContextScope scope(device_);
  TRACEJIT_CUDA_CALL(cuMemcpyDtoHAsync, target, source, size, device_.stream().Get());
  device_.Synchronize();
}

void DeviceMemory::Copy(uint64_t target, uint64_t source, size_t size) {
  if (size == 0) return;
  const ContextScope scope(device_);
  TRACEJIT_CUDA_CALL(cuMemcpyDtoDAsync, target, source, size, device_.stream().Get());
}

Ref<Buffer> DeviceMemory::UploadWords(absl::Span<const uint64_t> words) {
  Ref<Buffer> buffer = Allocate(Type::kUInt64, words.size());
  Upload(AddressOf(*buffer), words.data(), buffer->size());
  return buffer;
}

void DeviceMemory::KeepBorrowed(absl::Span<const Buffer* const> buffers) {
  std::vector<Ref<const Buffer>> borrowed;
  for (const Buffer* buffer : buffers) {
    if (buffer != nullptr && buffer->is_borrowed()) borrowed.emplace_back(buffer);
  }
  if (borrowed.empty()) return;
  device_.KeepUntilDone(std::make_shared<decltype(borrowed)>(std::move(borrowed)));
}

}  // namespace tracejit::cuda
