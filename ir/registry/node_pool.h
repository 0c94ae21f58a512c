// The memory of the graph's nodes, which is never returned. It needs the graph's lock.
//
// A few freed nodes are reused at once, while they are in the cache. All others are handed out
// again in the order of their addresses, so that a long trace lies in memory as it was made.

#ifndef IR_REGISTRY_NODE_POOL_H_
#define IR_REGISTRY_NODE_POOL_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/registry/node.h"

namespace tracejit {

class NodePool {
 public:
  // The node that Take will remove. Only this can throw.
  Node* Next() {
    if (ready_ == nullptr) [[unlikely]]
      Refill();
    return ready_;
  }
  void Take() {
    ready_ = ready_->next;
    --ready_count_;
  }
  void Return(Node* node) noexcept {
    if (ready_count_ == kMostReady) return PutBack(node);
    node->next = std::exchange(ready_, node);
    ++ready_count_;
  }

  // Free nodes too.
  void ForEach(absl::FunctionRef<void(Node&)> visit);

 private:
  struct Chunk;

  static constexpr size_t kMostReady = 128;

  void Grow();
  void Refill();
  void PutBack(Node* node) noexcept;

  Node* ready_ = nullptr;
  size_t ready_count_ = 0;
  std::vector<Chunk*>* chunks_ = nullptr;
  size_t first_word_ = 0;  // Of all chunks' bits. No earlier one has a free node.
};

}  // namespace tracejit

#endif  // IR_REGISTRY_NODE_POOL_H_
