#include "array/inspect/snapshot.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ad/tape/tape.h"
#include "ir/base/scalar.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/formula_cache.h"

namespace tracejit::array {
namespace {

using ad::Operation;
using ad::TapeLock;
using ad::TapeNode;

// By id, apart from the nodes, so that the tape pays nothing for labels.
struct TapeLabels {
  std::mutex mutex;
  absl::flat_hash_map<uint64_t, std::string> by_id;
};

TapeLabels& GetTapeLabels() {
  static auto* labels = new TapeLabels;
  return *labels;
}

void DropLabelsOfFreedNodes(TapeLabels& labels) {
  absl::flat_hash_map<uint64_t, std::string> alive;
  const TapeLock lock;
  for (const TapeNode* node = TapeNode::Oldest(lock); node != nullptr; node = node->newer(lock)) {
    if (auto entry = labels.by_id.extract(node->id())) alive.insert(std::move(entry));
  }
  labels.by_id = std::move(alive);
}

std::string Describe(const Node& node) {
  if (node.op != Op::kLiteral) return Name(node.op);
  if (IsFloat(node.type)) return absl::StrCat("= ", ToDouble(node.type, node.bits));
  return IsSignedInt(node.type) ? absl::StrCat("= ", ToInt(node.type, node.bits))
                                : absl::StrCat("= ", node.bits);
}

std::string Describe(const Operation& operation) {
  if (operation.rule) return operation.rule->name();
  switch (operation.kind) {
    case Operation::Kind::kElementwise: return Name(operation.op);
    case Operation::Kind::kOutput: return absl::StrCat("output ", operation.number);
    case Operation::Kind::kParameter: return "parameter";
    default: return "leaf";
  }
}

}  // namespace

void SetLabel(const ad::Value& value, const std::string& label) {
  trace::SetLabel(value.var(), label);
  if (value.tape() == nullptr) return;
  TapeLabels& labels = GetTapeLabels();
  const std::lock_guard guard(labels.mutex);
  labels.by_id[value.tape()->id()] = label;
  if (labels.by_id.size() > 2 * TapeNode::LiveCount()) DropLabelsOfFreedNodes(labels);
}

std::vector<ListedNode> ListVariables() {
  std::vector<ListedNode> nodes;
  trace::ForgetFormulas();
  Graph graph;
  graph.ForEachNode([&](const Node& node) {
    const size_t bytes = node.op == Op::kData && node.buffer != nullptr ? node.buffer->size() : 0;
    nodes.push_back(
        {node.id, Describe(node), Name(node.type), node.width, bytes, graph.Label(&node), {}});
    for (const Node* operand : node.operands()) nodes.back().operands.push_back(operand->id);
  });
  std::ranges::sort(nodes, {}, &ListedNode::id);
  return nodes;
}

std::vector<ListedNode> ListTape() {
  std::vector<ListedNode> nodes;
  TapeLabels& labels = GetTapeLabels();
  const std::lock_guard guard(labels.mutex);
  const TapeLock lock;
  for (const TapeNode* node = TapeNode::Oldest(lock); node != nullptr; node = node->newer(lock)) {
    const Operation& operation = node->operation(lock);
    const auto label = labels.by_id.find(node->id());
    nodes.push_back({node->id(),
                     Describe(operation),
                     Name(node->type()),
                     node->width(),
                     0,
                     label == labels.by_id.end() ? "" : label->second,
                     {}});
    for (const ad::Edge& edge : operation.operands) {
      if (edge.node() != nullptr) nodes.back().operands.push_back(edge.node()->id());
    }
  }
  return nodes;
}

}  // namespace tracejit::array
