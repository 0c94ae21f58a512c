// Numbers nodes in the order in which a walk finds them, without a hash table.

#ifndef IR_REGISTRY_NODE_LIST_H_
#define IR_REGISTRY_NODE_LIST_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ir/registry/node.h"

namespace tracejit {

// It keeps each number in Node::visit_index, so the graph must stay locked while it is in use.
// Node::visit marks what other threads are evaluating, so the list itself confirms a number.
class NodeList {
 public:
  bool Contains(const Node* node) const {
    return node->visit_index < nodes_.size() && nodes_[node->visit_index] == node;
  }

  // Adds `node` if it is new.
  uint32_t NumberOf(Node* node) {
    if (!Contains(node)) {
      node->visit_index = static_cast<uint32_t>(nodes_.size());
      nodes_.push_back(node);
    }
    return node->visit_index;
  }

  void reserve(size_t count) { nodes_.reserve(count); }
  void clear() { nodes_.clear(); }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }
  size_t size() const { return nodes_.size(); }
  Node* operator[](size_t number) const { return nodes_[number]; }
  std::vector<Node*> Take() && { return std::move(nodes_); }

 private:
  std::vector<Node*> nodes_;
};

}  // namespace tracejit

#endif  // IR_REGISTRY_NODE_LIST_H_
