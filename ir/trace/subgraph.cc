#include "ir/trace/subgraph.h"

#include <algorithm>
#include <utility>

#include "ir/registry/node_list.h"
#include "ir/trace/builder.h"

namespace tracejit::trace {

std::optional<std::vector<NodeCopy>> CopySubgraph(absl::Span<const Var> roots,
                                                  absl::FunctionRef<bool(const Node&)> inside,
                                                  size_t limit) {
  std::vector<NodeCopy> copies;
  NodeList found;
  const auto reach = [&](Node* node) {
    if (inside(*node)) found.NumberOf(node);
  };

  Graph graph;
  for (const Var& root : roots) reach(root.node());
  for (size_t i = 0; i < found.size(); ++i) {
    if (found.size() > limit) return std::nullopt;
    for (Node* operand : found[i]->operands()) reach(operand);
  }
  std::vector<Node*> nodes = std::move(found).Take();
  std::sort(nodes.begin(), nodes.end(), [](Node* a, Node* b) { return a->id < b->id; });

  copies.resize(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = *nodes[i];
    NodeCopy& copy = copies[i];
    copy.var = graph.Share(nodes[i]);
    copy.op = node.op;
    copy.mode = node.mode;
    copy.bits = HasExtra(node.op) ? node.extra->bits : node.bits;
    if (node.op == Op::kCall) copy.function = node.extra->function;
    copy.operands.reserve(node.operands().size());
    for (Node* operand : node.operands()) copy.operands.push_back(graph.Share(operand));
  }
  return copies;
}

Var RecordAgain(const Formula& node, absl::Span<const Var> operands) {
  if (node.op == Op::kCopy) return operands[0];
  if (node.op == Op::kCast) return Cast(operands[0], node.type);
  if (node.op == Op::kBitcast) return Bitcast(operands[0], node.type);
  return ApplyAgain(node.op, node.mode, operands);
}

}  // namespace tracejit::trace
