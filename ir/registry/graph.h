// The process-wide store of nodes: their memory, lifetime and value numbering.
//
// A Graph object holds the one lock. No Var may be dropped while it lives, so a function declares
// its Vars first. Buffers and scopes that die under the lock are destroyed after it is released.

#ifndef IR_REGISTRY_GRAPH_H_
#define IR_REGISTRY_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/registry/node.h"
#include "ir/registry/var.h"

namespace tracejit {

// Everything about a new node but its operands.
struct NodeSpec {
  Op op = Op::kLiteral;
  Type type = Type::kBool;
  BackendId backend = BackendId::kCpu;
  uint8_t mode = 0;
  bool is_version = false;
  uint32_t width = 1;
  uint32_t length = 0;
  uint32_t result_count = 0;  // Of an op with several.
  Scope* scope = nullptr;
  Bits bits = 0;
};

class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  Var Add(const NodeSpec& spec, absl::Span<Node* const> operands);
  // The same, but returns an equal node if one of the recent candidates is one.
  Var FindOrAdd(const NodeSpec& spec, absl::Span<Node* const> operands);
  // `Graph().FindOrAdd()` in one call, for the path that every traced operation takes.
  static Var LockAndFindOrAdd(const NodeSpec& spec, absl::Span<Node* const> operands);
  Var AddData(const NodeSpec& spec, Ref<Buffer> buffer);
  // A new handle to a live node.
  Var Share(Node* node);

  // Turns a pending node into kData, and frees what only it kept alive.
  void Commit(Node* node, Ref<Buffer> buffer);

  // Sets Node::stages anew, from that of the operands.
  void CountStages(Node& node);

  // A fresh value for Node::visit.
  uint64_t NewVisit();

  // Each thread has a list of pending writes, which does not keep them alive. A version leaves it
  // when it is evaluated, or when the next one is listed.
  void ListWrite(Node* version, Node* previous);
  void TakeWrites(std::vector<Var>& versions);

  void SetLabel(Node* node, std::string label);
  std::string Label(const Node* node) const;

  size_t live_count() const;
  // Nodes that are made from now on have at least this id.
  uint64_t next_id() const;
  // How many integer or Bool formulas of the lane's index have been turned into kData.
  uint64_t evaluated_formulas() const;
  void ForEachNode(absl::FunctionRef<void(Node&)> visit);

 private:
  friend class Var;

  // Frees `node`, which nothing refers to, and then whatever that leaves unused.
  void Free(Node* node);
  void DropOperands(Node* node, Node*& unused);
  void DestroyGarbage() noexcept;

  // Freeing must not allocate. A scope, or a buffer beyond these few, waits in its dead node.
  static constexpr size_t kInlineBuffers = 4;
  absl::InlinedVector<Buffer*, kInlineBuffers> dead_buffers_;
  Node* dead_nodes_ = nullptr;
};

}  // namespace tracejit

#endif  // IR_REGISTRY_GRAPH_H_
