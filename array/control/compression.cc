#include "array/control/compression.h"

#include <cstddef>

#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/subgraph.h"

namespace tracejit::array {

CompressionCheck::CompressionCheck(uint32_t lanes) : lanes_(lanes), first_id_(Graph().next_id()) {}

Var CompressionCheck::Enter(const Var& state) {
  if (state.free_width() != lanes_) return state;
  Var copy = trace::OpaqueCopy(state);
  state_.insert(copy.id());
  return copy;
}

bool CompressionCheck::FollowsState(const Var& var) const {
  return var.free_width() == lanes_ && var.id() >= first_id_ && !var.node()->is_version &&
         !var.is_literal();
}

bool CompressionCheck::StaysWide(const Var& var) const {
  return var.free_width() == lanes_ && !FollowsState(var);
}

bool CompressionCheck::Passes(absl::Span<const Var> results, std::vector<Var> effects) const {
  for (const Var& array : reads_) {
    if (array.length() != 0 || FollowsState(array)) return false;
  }
  for (const Var& result : results) {
    if (StaysWide(result)) return false;
    effects.push_back(result);
  }
  const auto is_new = [&](const Node& node) {
    return node.id >= first_id_ && !state_.contains(node.id);
  };
  const std::vector<trace::NodeCopy> nodes = *trace::CopySubgraph(effects, is_new);
  for (const trace::NodeCopy& node : nodes) {
    const bool is_version = node.var.node()->is_version;
    // What the iteration has evaluated no longer shows what it was computed from.
    if (node.op == Op::kData && (is_version || node.var.free_width() == lanes_)) return false;
    if (node.op == Op::kCopy && node.var.free_width() != node.operands[0].free_width() &&
        node.var.free_width() == lanes_) {
      return false;
    }
    if (node.op == Op::kResult) continue;
    const bool addresses = Has(node.op, kReadsArray | kWritesArray);
    const bool crosses_lanes = node.op == Op::kReduce || node.op == Op::kRoutine;
    for (size_t k = 0; k < node.operands.size(); ++k) {
      const bool is_whole = crosses_lanes || (addresses && k == 0);
      if (is_whole ? FollowsState(node.operands[k]) : StaysWide(node.operands[k])) return false;
    }
    if (node.op == Op::kLane && node.var.free_width() == lanes_) return false;
  }
  return true;
}

}  // namespace tracejit::array
