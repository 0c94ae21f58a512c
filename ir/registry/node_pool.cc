#include "ir/registry/node_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <new>

namespace tracejit {
namespace {

// A huge page, since walks of a long graph would otherwise wait for the page tables.
constexpr size_t kChunkBytes = size_t{2} << 20;
constexpr size_t kWords = (kChunkBytes - 64) / (64 * sizeof(Node) + sizeof(uint64_t));

}  // namespace

struct NodePool::Chunk {
  std::array<Node, 64 * kWords> nodes;
  std::array<uint64_t, kWords> free;  // A bit for each node.
  size_t first_word = 0;
};

void NodePool::Grow() {
  static_assert(sizeof(Chunk) <= kChunkBytes);
  if (chunks_->size() == chunks_->capacity()) chunks_->reserve(2 * chunks_->size() + 1);
  void* memory = ::operator new(kChunkBytes, std::align_val_t{kChunkBytes});
  madvise(memory, kChunkBytes, MADV_HUGEPAGE);
  auto* chunk = new (memory) Chunk;
  chunk->free.fill(~uint64_t{0});
  chunk->first_word = chunks_->size() * kWords;
  chunks_->push_back(chunk);
}

void NodePool::Refill() {
  if (chunks_ == nullptr) chunks_ = new std::vector<Chunk*>;
  for (;; ++first_word_) {
    if (first_word_ == chunks_->size() * kWords) Grow();
    Chunk& chunk = *(*chunks_)[first_word_ / kWords];
    const size_t word = first_word_ % kWords;
    for (uint64_t& bits = chunk.free[word]; bits != 0;) {
      const size_t last = std::bit_width(bits) - 1;
      bits ^= uint64_t{1} << last;
      Return(&chunk.nodes[64 * word + last]);
    }
    if (ready_ != nullptr) return;
  }
}

void NodePool::PutBack(Node* node) noexcept {
  const size_t index = reinterpret_cast<uintptr_t>(node) % kChunkBytes / sizeof(Node);
  Chunk& chunk = *reinterpret_cast<Chunk*>(node - index);
  chunk.free[index / 64] |= uint64_t{1} << index % 64;
  first_word_ = std::min(first_word_, chunk.first_word + index / 64);
}

void NodePool::ForEach(absl::FunctionRef<void(Node&)> visit) {
  if (chunks_ == nullptr) return;
  for (Chunk* chunk : *chunks_) std::ranges::for_each(chunk->nodes, visit);
}

}  // namespace tracejit
