// Decides where to take the sums over a batch, which the gradients of shared values are.
//
// Stacking such a gradient and summing it afterwards takes a copy of a weight matrix or a texture
// for each member. So the sum moves down through linear operations, if that brings it to one that
// does it for free: members scatter-add into one array, and their matrix products become one.

#ifndef IR_TRANSFORM_BATCH_SUMS_H_
#define IR_TRANSFORM_BATCH_SUMS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/registry/var.h"
#include "ir/trace/subgraph.h"
#include "ir/transform/member_graph.h"

namespace tracejit::transform {

class SumPlan {
 public:
  SumPlan(const MemberGraph& graph, absl::Span<const Var> stacked, absl::Span<const Var> summed);

  // The forms in which a node from outside of loops is needed. If it is not stacked but summed, the
  // sum passes through it.
  bool IsStacked(const Var& var) const { return stacked_.contains(var.id()); }
  bool IsSummed(const Var& var) const { return summed_.contains(var.id()); }

  // Whether `node`, if the sum passes through it, takes the sum of that operand. For a loop or a
  // call: whether all members add to that one array.
  bool TakesSum(const trace::NodeCopy& node, size_t position) const {
    return sums_taken_.contains(std::pair(node.var.id(), position));
  }

 private:
  // The operands in whose sums the sum of a node is linear.
  using Positions = absl::InlinedVector<size_t, 2>;

  std::optional<Positions> LinearOperands(const trace::NodeCopy& node) const;
  bool OnlyAddsTo(const trace::NodeCopy& owner, uint32_t result) const;
  bool OnlyAddsTo(const trace::NodeCopy& loop, absl::flat_hash_set<uint64_t>& versions) const;
  bool Gains(const trace::NodeCopy& node) const;
  void StackAllIn(const trace::NodeCopy& loop);
  void Plan(const trace::NodeCopy& node);

  const MemberGraph& graph_;
  absl::flat_hash_set<uint64_t> gaining_;  // The nodes through which a sum is worth moving.
  absl::flat_hash_set<uint64_t> stacked_;
  absl::flat_hash_set<uint64_t> summed_;
  absl::flat_hash_set<std::pair<uint64_t, size_t>> sums_taken_;
};

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_BATCH_SUMS_H_
