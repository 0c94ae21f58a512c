// The memory of the graph's or the tape's nodes, which is never returned. It needs their lock.
//
// A few freed items are reused at once, while they are in the cache. All others are handed out
// again in the order of their addresses, so that a long trace lies in memory as it was made.

#ifndef IR_BASE_POOL_H_
#define IR_BASE_POOL_H_

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "ir/base/prefetch.h"

namespace tracejit {

// Free items are linked by their member `next`, and are otherwise left as they were.
template <typename T>
class Pool {
 public:
  // The item that Take will remove. Only this can throw.
  T* Next() {
    if (ready_ == nullptr) [[unlikely]]
      Refill();
    return ready_;
  }
  void Take() {
    Prefetch(ready_, kPrefetchItems);  // A long trace gets there soon.
    ready_ = ready_->next;
    --ready_count_;
  }
  void Return(T* item) noexcept {
    if (ready_count_ == kMostReady) return PutBack(item);
    item->next = std::exchange(ready_, item);
    ++ready_count_;
  }

  // Free items too.
  template <typename Visit>
  void ForEach(Visit visit) {
    if (chunks_ == nullptr) return;
    for (Chunk* chunk : *chunks_) std::ranges::for_each(chunk->items, visit);
  }

 private:
  static constexpr size_t kMostReady = 128;
  static constexpr int kPrefetchItems = 72;
  // A huge page, since walks of a long trace would otherwise wait for the page tables.
  static constexpr size_t kChunkBytes = size_t{2} << 20;
  static constexpr size_t kWords = (kChunkBytes - 64) / (64 * sizeof(T) + sizeof(uint64_t));

  struct Chunk {
    std::array<T, 64 * kWords> items;
    std::array<uint64_t, kWords> free;  // A bit for each item.
    size_t first_word = 0;
  };
  static_assert(sizeof(Chunk) <= kChunkBytes);

  void Grow() {
    if (chunks_->size() == chunks_->capacity()) chunks_->reserve(2 * chunks_->size() + 1);
    void* memory = ::operator new(kChunkBytes, std::align_val_t{kChunkBytes});
    madvise(memory, kChunkBytes, MADV_HUGEPAGE);
    auto* chunk = new (memory) Chunk;
    chunk->free.fill(~uint64_t{0});
    chunk->first_word = chunks_->size() * kWords;
    chunks_->push_back(chunk);
  }

  [[gnu::noinline]] void Refill() {
    if (chunks_ == nullptr) chunks_ = new std::vector<Chunk*>;
    for (; ready_ == nullptr; ++first_word_) {
      if (first_word_ == chunks_->size() * kWords) Grow();
      Chunk& chunk = *(*chunks_)[first_word_ / kWords];
      const size_t word = first_word_ % kWords;
      for (uint64_t bits = std::exchange(chunk.free[word], 0); bits != 0; ++ready_count_) {
        const size_t last = std::bit_width(bits) - 1;
        bits ^= uint64_t{1} << last;
        T* item = &chunk.items[64 * word + last];
        item->next = std::exchange(ready_, item);
      }
    }
  }

  void PutBack(T* item) noexcept {
    const size_t index = reinterpret_cast<uintptr_t>(item) % kChunkBytes / sizeof(T);
    Chunk& chunk = *reinterpret_cast<Chunk*>(item - index);
    chunk.free[index / 64] |= uint64_t{1} << index % 64;
    first_word_ = std::min(first_word_, chunk.first_word + index / 64);
  }

  T* ready_ = nullptr;
  size_t ready_count_ = 0;
  std::vector<Chunk*>* chunks_ = nullptr;
  size_t first_word_ = 0;  // Of all chunks' bits. No earlier one has a free item.
};

}  // namespace tracejit

#endif  // IR_BASE_POOL_H_
