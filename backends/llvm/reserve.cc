#include "backends/llvm/reserve.h"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <thread>

namespace tracejit::codegen {
namespace {

// Several times what one function of a kernel needs. Untouched, it costs only address space.
constexpr size_t kAreaBytes = size_t{32} << 20;
alignas(std::max_align_t) std::byte area[kAreaBytes];

thread_local constinit int depth = 0;
thread_local constinit bool thread_is_short = false;

// Cuts the area into blocks whose sizes are powers of two, and keeps a free list for each size.
class Blocks {
 public:
  void* Take(size_t size, size_t alignment) {
    if (size > kAreaBytes || alignment > kAreaBytes) return nullptr;
    alignment = std::max(alignment, sizeof(Header));
    const size_t block_size = std::bit_ceil(size + alignment + 1);
    const std::lock_guard guard(*this);
    Free*& list = free_[std::countr_zero(block_size)];
    auto* block = reinterpret_cast<std::byte*>(list);
    if (list != nullptr) {
      list = list->next;
    } else if (block_size <= kAreaBytes - cut_) {
      block = area + cut_;
      cut_ += block_size;
    } else {
      return nullptr;
    }
    taken_ += block_size;
    std::byte* memory = block + alignment - reinterpret_cast<uintptr_t>(block) % alignment;
    HeaderOf(memory) = {block, block_size};
    return memory;
  }

  void Return(void* memory) {
    const auto [block, block_size] = HeaderOf(memory);
    const std::lock_guard guard(*this);
    Free*& list = free_[std::countr_zero(block_size)];
    list = new (block) Free{list};
    taken_ -= block_size;
    if (taken_ != 0) return;
    free_ = {};
    cut_ = 0;
  }

  static bool Contains(const void* memory) {
    return reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(area) < kAreaBytes;
  }
  static size_t CapacityOf(void* memory) {
    const Header& header = HeaderOf(memory);
    return header.block + header.block_size - static_cast<std::byte*>(memory);
  }
  size_t taken() const { return taken_.load(std::memory_order_relaxed); }

  void lock() {
    while (is_locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { is_locked_.store(false, std::memory_order_release); }
  // The lock cannot be held across a fork, which also waits for the threads that are in LLVM.
  void RecoverFromFork() {
    if (is_locked_) free_ = {};
    unlock();
  }

 private:
  struct Header {
    std::byte* block;
    size_t block_size;
  };
  struct Free {
    Free* next;
  };

  static Header& HeaderOf(void* memory) { return static_cast<Header*>(memory)[-1]; }

  std::atomic<bool> is_locked_ = false;
  std::array<Free*, 32> free_ = {};
  size_t cut_ = 0;
  std::atomic<size_t> taken_ = 0;
};

constinit Blocks blocks;
[[maybe_unused]] const int kForkSafe =
    pthread_atfork(nullptr, nullptr, [] { blocks.RecoverFromFork(); });

[[gnu::cold, gnu::noinline]] void* Draw(size_t size, size_t alignment = 1) {
  if (depth == 0) return nullptr;
  thread_is_short = true;
  return blocks.Take(size, alignment);
}

}  // namespace

Reserve::Reserve() noexcept {
  if (depth++ == 0) thread_is_short = blocks.taken() > kAreaBytes / 2;
}

Reserve::~Reserve() {
  if (--depth == 0) thread_is_short = false;
}

bool Reserve::is_short() { return thread_is_short; }

void Reserve::Check() {
  if (thread_is_short) throw ShortOfMemory();
}

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void* __real_malloc(size_t size);
void* __real_calloc(size_t count, size_t size);
void* __real_realloc(void* memory, size_t size);
void* __real_aligned_alloc(size_t alignment, size_t size);
int __real_posix_memalign(void** memory, size_t alignment, size_t size);
void __real_free(void* memory);

void* __wrap_malloc(size_t size) {
  void* memory = __real_malloc(size);
  return memory != nullptr ? memory : Draw(size);
}

void* __wrap_calloc(size_t count, size_t size) {
  void* memory = __real_calloc(count, size);
  if (memory != nullptr || __builtin_mul_overflow(count, size, &size)) return memory;
  memory = Draw(size);
  return memory != nullptr ? std::memset(memory, 0, size) : nullptr;
}

void* __wrap_aligned_alloc(size_t alignment, size_t size) {
  void* memory = __real_aligned_alloc(alignment, size);
  return memory != nullptr ? memory : Draw(size, alignment);
}

int __wrap_posix_memalign(void** memory, size_t alignment, size_t size) {
  const int error = __real_posix_memalign(memory, alignment, size);
  void* drawn = error == ENOMEM ? Draw(size, alignment) : nullptr;
  if (drawn == nullptr) return error;
  *memory = drawn;
  return 0;
}

void __wrap_free(void* memory) {
  if (Blocks::Contains(memory)) [[unlikely]] {
    return blocks.Return(memory);
  }
  __real_free(memory);
}

void* __wrap_realloc(void* memory, size_t size) {
  const bool was_drawn = Blocks::Contains(memory);
  void* moved = was_drawn ? __real_malloc(size) : __real_realloc(memory, size);
  if (!was_drawn && (moved != nullptr || size == 0)) return moved;
  if (moved == nullptr) moved = Draw(size);
  if (moved == nullptr || memory == nullptr) return moved;
  const size_t capacity = was_drawn ? Blocks::CapacityOf(memory) : malloc_usable_size(memory);
  std::memcpy(moved, memory, std::min(size, capacity));
  __wrap_free(memory);
  return moved;
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace tracejit::codegen
