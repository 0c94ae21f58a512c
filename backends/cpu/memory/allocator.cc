// A block holds a buffer's header and, right after it, its data. Small blocks come from malloc, and
// large ones are mappings of their own. While a block is cached, a CachedBlock replaces its header.

#include "backends/cpu/memory/allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>

#include "backends/backend.h"
#include "ir/base/buffer.h"
#include "ir/base/error.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"

namespace tracejit::cpu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLine = 64;
constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kMaxBytes = size_t{1} << 46;

constexpr size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Size classes step by one cache line at first, and then eight times for each doubling.
constexpr int kSteps = 8;

constexpr int ClassOf(size_t size) {
  const size_t lines = (size - 1) / kLine;
  const int shift = static_cast<int>(std::bit_width(lines / (size_t{2} * kSteps)));
  return shift * kSteps + static_cast<int>(lines >> shift);
}

constexpr size_t CapacityOf(int size_class) {
  const int shift = std::max(size_class / kSteps - 1, 0);
  return (static_cast<size_t>(size_class - shift * kSteps + 1) << shift) * kLine;
}

constexpr int kFirstLargeClass = ClassOf(size_t{128} << 10) + 1;
constexpr int kClassCount = ClassOf(kMaxBytes) + 1;

constexpr bool IsLarge(int size_class) { return size_class >= kFirstLargeClass; }

// Small blocks are cached up to this total. Large ones may exceed the recent peak of their use by
// as much, and are kept for this long.
constexpr size_t kSpareBytes = size_t{16} << 20;
constexpr std::chrono::seconds kLifetime(10);

// Large buffers start at different offsets into their mappings. Otherwise the elements that a
// kernel reads and writes together would all compete for one cache set.
constexpr size_t kColors = 16;
constexpr size_t kColorRoom = kColors * kPage;

struct Block {
  char* header = nullptr;
  uint32_t offset = 0;  // Of the header, from the start of what the system gave.
  int size_class = 0;
};

Block MapBlock(int size_class) {
  const size_t capacity = CapacityOf(size_class);
  const size_t size = capacity + kColorRoom;
  const size_t slack = capacity >= kHugePage ? kHugePage : 0;
  void* mapping =
      mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  char* start = static_cast<char*>(mapping);
  if (slack != 0) {
    // The ragged end keeps small pages, so that a power of two costs no extra huge one.
    const size_t lead = -reinterpret_cast<uintptr_t>(start) % kHugePage;
    if (lead != 0) munmap(start, lead);
    start += lead;
    munmap(start + size, slack - lead);
    madvise(start, size, MADV_HUGEPAGE);
  }
  static std::atomic<size_t> count = 0;
  const size_t color = count.fetch_add(1, std::memory_order_relaxed) % kColors;
  const size_t offset = color * kPage + color * 7 % kColors * (kPage / kColors);
  return {start + offset, static_cast<uint32_t>(offset), size_class};
}

// The header is null if the system refuses.
Block NewBlock(int size_class) {
  if (IsLarge(size_class)) return MapBlock(size_class);
  char* start = static_cast<char*>(std::malloc(CapacityOf(size_class) + 2 * kLine));
  if (start == nullptr) return {};
  const auto offset = static_cast<uint32_t>(-reinterpret_cast<uintptr_t>(start) % kLine);
  return {start + offset, offset, size_class};
}

void DeleteBlock(Block block) {
  char* start = block.header - block.offset;
  if (IsLarge(block.size_class)) {
    munmap(start, CapacityOf(block.size_class) + kColorRoom);
  } else {
    std::free(start);
  }
}

struct CachedBlock;

struct Links {
  CachedBlock* newer = nullptr;
  CachedBlock* older = nullptr;
};

struct CachedBlock {
  Block block;
  Clock::time_point since;  // Large blocks only.
  Links in_class;
  Links in_pool;
};
static_assert(sizeof(CachedBlock) <= kLine);

template <Links CachedBlock::* kLinks>
struct BlockList {
  void Push(CachedBlock* block) {
    block->*kLinks = {.older = newest};
    (newest != nullptr ? (newest->*kLinks).newer : oldest) = block;
    newest = block;
  }

  void Remove(CachedBlock* block) {
    const auto [newer, older] = block->*kLinks;
    (newer != nullptr ? (newer->*kLinks).older : newest) = older;
    (older != nullptr ? (older->*kLinks).newer : oldest) = newer;
  }

  CachedBlock* newest = nullptr;
  CachedBlock* oldest = nullptr;
};

// Blocks on their way back to the system, which is slow and so happens after the lock is released.
class Evicted {
 public:
  ~Evicted() {
    while (CachedBlock* cached = list_.newest) {
      list_.Remove(cached);
      DeleteBlock(cached->block);
    }
  }
  void Add(CachedBlock* cached) { list_.Push(cached); }

 private:
  BlockList<&CachedBlock::in_pool> list_;
};

// It is held for a few dozen instructions, and costs half as much as a std::mutex.
class SpinLock {
 public:
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) {
      for (int spins = 0; is_locked(); ++spins) {
        if (spins >= 256) std::this_thread::yield();
      }
    }
  }
  void unlock() { locked_.store(false, std::memory_order_release); }
  bool is_locked() const { return locked_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> locked_ = false;
};

class Cache {
 public:
  // The header is null on a miss.
  Block Take(int size_class) {
    Evicted evicted;
    const std::lock_guard lock(mutex_);
    // Fresh pages cost far more than a loose fit.
    const int reach = IsLarge(size_class) ? kSteps / 2 : 0;
    for (int fit = size_class; fit <= size_class + reach; ++fit) {
      if (CachedBlock* cached = classes_[fit].newest) {
        Remove(cached);
        CountLive(fit);
        return cached->block;
      }
    }
    if (IsLarge(size_class)) MakeRoom(size_class, evicted);
    return {};
  }

  void Adopt(Block block) {
    const std::lock_guard lock(mutex_);
    CountLive(block.size_class);
  }

  void Put(Block block) {
    const bool large = IsLarge(block.size_class);
    const Clock::time_point now = large ? Clock::now() : Clock::time_point();
    auto* cached = new (block.header) CachedBlock{.block = block, .since = now};
    Evicted evicted;
    const std::lock_guard lock(mutex_);
    Pool& pool = PoolOf(block.size_class);
    --buffers_;
    pool.live -= CapacityOf(block.size_class);
    pool.cached += CapacityOf(block.size_class);
    pool.blocks.Push(cached);
    classes_[block.size_class].Push(cached);
    while (large ? now - pool.blocks.oldest->since > kLifetime : pool.cached > kSpareBytes) {
      evicted.Add(Remove(pool.blocks.oldest));
      pool.peak = std::min(pool.peak, pool.live + pool.cached);
    }
  }

  void Trim() {
    Evicted evicted;
    const std::lock_guard lock(mutex_);
    for (Pool* pool : {&small_, &large_}) {
      while (pool->blocks.oldest != nullptr) evicted.Add(Remove(pool->blocks.oldest));
      pool->peak = pool->live;
    }
  }

  Backend::MemoryUse memory_use() {
    const std::lock_guard lock(mutex_);
    return {.buffers = buffers_,
            .live_bytes = small_.live + large_.live,
            .cached_bytes = small_.cached + large_.cached};
  }

  // Taking the lock before a fork could deadlock with other handlers. So a child that finds it
  // taken gives up the lists, which may be half updated.
  void RecoverFromFork() {
    if (!mutex_.is_locked()) return;
    mutex_.unlock();
    classes_ = {};
    small_ = {.live = small_.live};
    large_ = {.live = large_.live};
  }

 private:
  struct Pool {
    size_t live = 0;
    size_t peak = 0;
    size_t cached = 0;
    BlockList<&CachedBlock::in_pool> blocks;
  };

  Pool& PoolOf(int size_class) { return IsLarge(size_class) ? large_ : small_; }

  void CountLive(int size_class) {
    Pool& pool = PoolOf(size_class);
    ++buffers_;
    pool.live += CapacityOf(size_class);
    pool.peak = std::max(pool.peak, pool.live);
  }

  CachedBlock* Remove(CachedBlock* cached) {
    const int size_class = cached->block.size_class;
    classes_[size_class].Remove(cached);
    PoolOf(size_class).blocks.Remove(cached);
    PoolOf(size_class).cached -= CapacityOf(size_class);
    return cached;
  }

  // Evicts for a new large block.
  void MakeRoom(int size_class, Evicted& evicted) {
    // The new block can do the job of a slightly smaller one, so drifting sizes leave no trail.
    for (int i = size_class - 1; i >= std::max(size_class - kSteps / 2, kFirstLargeClass); --i) {
      if (classes_[i].oldest == nullptr) continue;
      evicted.Add(Remove(classes_[i].oldest));
      break;
    }
    const size_t limit = std::max(large_.peak, large_.live + CapacityOf(size_class)) + kSpareBytes;
    while (large_.cached > limit) evicted.Add(Remove(large_.blocks.oldest));
  }

  SpinLock mutex_;
  size_t buffers_ = 0;
  Pool small_;
  Pool large_;
  std::array<BlockList<&CachedBlock::in_class>, kClassCount + kSteps> classes_;
};

constinit Cache cache;

class BlockBuffer final : public Buffer {
 public:
  BlockBuffer(Block block, size_t size)
      : Buffer(block.header + kLine, size, Origin::kOwn),
        offset_(block.offset),
        size_class_(block.size_class) {}

  static void operator delete(BlockBuffer* buffer, std::destroying_delete_t) {
    const Block block = {reinterpret_cast<char*>(buffer), buffer->offset_, buffer->size_class_};
    buffer->~BlockBuffer();
    cache.Put(block);
  }

 private:
  uint32_t offset_;
  int size_class_;
};
static_assert(sizeof(BlockBuffer) <= kLine);

[[noreturn]] void FailAllocation(Type type, size_t count) {
  Fail(ErrorKind::kMemory, "tracejit: out of memory for an array of ", count, " ", Name(type),
       " elements, with ", cache.memory_use().live_bytes >> 20,
       " MiB held by other arrays. Release some, or work on smaller pieces.");
}

}  // namespace

Allocator& Allocator::Get() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { cache.RecoverFromFork(); });
  static Allocator allocator;
  return allocator;
}

Ref<Buffer> Allocator::Allocate(Type type, size_t count) {
  if (count > kMaxBytes / sizeof(Bits)) FailAllocation(type, count);
  const size_t padded = RoundUp(std::max<size_t>(count, 1), Buffer::kPadding);
  const int size_class = ClassOf(padded * SizeOf(type));
  Block block = cache.Take(size_class);
  if (block.header == nullptr) {
    block = NewBlock(size_class);
    if (block.header == nullptr) {
      Trim();
      block = NewBlock(size_class);
    }
    if (block.header == nullptr) FailAllocation(type, count);
    cache.Adopt(block);
  }
  return Ref<Buffer>(::new (block.header) BlockBuffer(block, count * SizeOf(type)));
}

void Allocator::Trim() { cache.Trim(); }

Backend::MemoryUse Allocator::memory_use() const { return cache.memory_use(); }

}  // namespace tracejit::cpu
