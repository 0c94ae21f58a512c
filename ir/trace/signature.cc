#include "ir/trace/signature.h"

#include "ir/base/prefetch.h"
#include "ir/registry/graph.h"
#include "ir/registry/node_list.h"

namespace tracejit::trace {
namespace {

// Most roots are null or known.
constexpr int kRootsAhead = 4 * kLookAhead;
// A sweep describes its pieces from the newest on, and a trace lies in memory as it was made.
constexpr int kNodesAhead = 2048;

bool IsLeaf(Op op) { return op == Op::kData || op == Op::kArgument; }

bool IsSimple(const Node& node) {
  const Op op = node.op;
  return node.scope == nullptr && !node.is_abstract && node.length == 0 &&
         (IsElementwise(op) || IsLeaf(op) || op == Op::kLiteral || op == Op::kLane ||
          op == Op::kCopy || op == Op::kMerge || op == Op::kCheck || op == Op::kGather);
}

// Numbers the nodes as it finds them, and describes them in that order.
class Describer {
 public:
  Describer(std::vector<uint32_t>& words, std::vector<Var>& leaves)
      : words_(words), leaves_(leaves) {}

  bool Run(absl::Span<Node* const> roots, size_t most_nodes) {
    nodes_.reserve(roots.size());
    words_.push_back(roots.size());
    for (size_t i = 0; i < roots.size(); ++i) {
      if (i + kRootsAhead < roots.size() && roots[i + kRootsAhead] != nullptr)
        Prefetch(roots[i + kRootsAhead]);
      words_.push_back(roots[i] == nullptr ? ~0U : nodes_.NumberOf(roots[i]));
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (i == most_nodes || !IsSimple(*nodes_[i])) return false;
      Prefetch(nodes_[i], -kNodesAhead);
      Describe(*nodes_[i]);
    }
    return true;
  }

 private:
  void Describe(Node& node) {
    if (IsLeaf(node.op)) leaves_.emplace_back() = graph_.Share(&node);
    // The formula of an index may be remembered after it has been evaluated.
    const uint64_t bits = !IsLeaf(node.op) ? node.bits : node.is_formula ? node.id : 0;
    words_.push_back(static_cast<uint32_t>(node.op) << 24 | static_cast<uint32_t>(node.type) << 16 |
                     uint32_t{node.mode} << 8 | uint32_t{node.inline_count} << 5 |
                     static_cast<uint32_t>(node.backend) << 2 | (node.is_version ? 2 : 0) |
                     (bits != 0 ? 1 : 0));
    words_.push_back(node.width);
    if (bits != 0)
      words_.insert(words_.end(), {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)});
    for (Node* operand : node.operands()) words_.push_back(nodes_.NumberOf(operand));
  }

  std::vector<uint32_t>& words_;
  std::vector<Var>& leaves_;
  NodeList nodes_;
  Graph graph_;
};

}  // namespace

bool AppendSignature(absl::Span<Node* const> roots, size_t most_nodes, std::vector<uint32_t>& words,
                     std::vector<Var>& leaves) {
  return Describer(words, leaves).Run(roots, most_nodes);
}

}  // namespace tracejit::trace
