// Decides where to take the sums over a batch, which the gradients of shared values are.
//
// Stacking such a gradient and summing it afterwards takes a copy of a weight matrix or a texture
// for each member. So the sum moves down through linear operations, if that brings it to one that
// does it for free: members scatter-add into one array, and their matrix products become one.

#ifndef IR_TRANSFORM_BATCH_SUMS_H_
#define IR_TRANSFORM_BATCH_SUMS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/registry/var.h"
#include "ir/trace/subgraph.h"
#include "ir/transform/member_graph.h"
#include "ir/transform/member_iteration.h"

namespace tracejit::transform {

struct IterationPlan;

class SumPlan {
 public:
  // Of the placeholders `known_sums`, the sum can be had for free.
  SumPlan(const MemberGraph& graph, absl::Span<const Var> stacked, absl::Span<const Var> summed,
          absl::Span<const Var> known_sums = {});

  // The forms in which a node from outside of loops is needed. If it is not stacked but summed, the
  // sum passes through it.
  bool IsStacked(const Var& var) const { return stacked_.contains(var.id()); }
  bool IsSummed(const Var& var) const { return summed_.contains(var.id()); }

  // Whether `node`, if the sum passes through it, takes the sum of that operand. For a loop or a
  // call: whether all members add to that one array.
  bool TakesSum(const trace::NodeCopy& node, size_t position) const {
    return sums_taken_.contains(std::pair(node.var.id(), position));
  }

  const IterationPlan& PlanOf(const trace::NodeCopy& iterate) const {
    return *iterations_.at(iterate.var.id());
  }

 private:
  // The operands in whose sums the sum of a node is linear.
  using Positions = absl::InlinedVector<size_t, 2>;

  std::optional<Positions> LinearOperands(const trace::NodeCopy& node) const;
  bool OnlyAddsTo(const trace::NodeCopy& owner, uint32_t result) const;
  bool OnlyAddsTo(const trace::NodeCopy& loop, absl::flat_hash_set<uint64_t>& versions) const;
  bool Gains(const trace::NodeCopy& node) const;
  void StackAllIn(const trace::NodeCopy& loop);
  void PlanIteration(const trace::NodeCopy& node);
  void Plan(const trace::NodeCopy& node);

  const MemberGraph& graph_;
  absl::flat_hash_set<uint64_t> gaining_;  // The nodes through which a sum is worth moving.
  absl::flat_hash_set<uint64_t> stacked_;
  absl::flat_hash_set<uint64_t> summed_;
  absl::flat_hash_set<std::pair<uint64_t, size_t>> sums_taken_;
  // Of the results of iterations, by the id of the owner and their number.
  absl::flat_hash_set<std::pair<uint64_t, uint32_t>> stacked_results_;
  absl::flat_hash_set<std::pair<uint64_t, uint32_t>> summed_results_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<const IterationPlan>> iterations_;
};

// The same for the body of an iteration. A state of which nothing but the sum is ever needed, such
// as the gradient of a weight, is *pooled*: the batch carries only that sum.
struct IterationPlan {
  // `candidates` are the states whose last value is only summed.
  IterationPlan(MemberIteration member, std::vector<bool> candidates);

  MemberIteration body;
  MemberGraph graph;
  std::vector<bool> is_pooled;
  std::optional<SumPlan> sums;
};

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_BATCH_SUMS_H_
