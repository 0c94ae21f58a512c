// The part of a trace that differs between the members of a batch.

#ifndef IR_TRANSFORM_MEMBER_GRAPH_H_
#define IR_TRANSFORM_MEMBER_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "ir/base/routine.h"
#include "ir/registry/scope.h"
#include "ir/registry/var.h"
#include "ir/trace/subgraph.h"

namespace tracejit::transform {

class MemberGraph {
 public:
  // The nodes under `roots` that depend on `placeholders`.
  MemberGraph(absl::Span<const Var> placeholders, absl::Span<const Var> roots);

  // Those outside of loops, oldest first. A loop or a call varies as a whole, with all its results.
  absl::Span<const trace::NodeCopy* const> nodes() const { return BodyOf(nullptr); }
  // The nodes of one of those loops, or of a loop in it.
  absl::Span<const trace::NodeCopy* const> BodyOf(const trace::NodeCopy& loop) const {
    return BodyOf(loop.operands[LoopLayout::kMask].scope());
  }

  // For a value from outside of loops.
  bool Varies(const Var& var) const { return varying_.contains(var.id()); }
  // The node of a value that varies or is in a loop.
  const trace::NodeCopy& operator[](const Var& var) const;

  // The most lanes that a varying value has.
  uint32_t Widest() const;

 private:
  absl::Span<const trace::NodeCopy* const> BodyOf(const Scope* scope) const;

  std::vector<trace::NodeCopy> copies_;
  absl::flat_hash_set<uint64_t> varying_;
  absl::flat_hash_map<const Scope*, std::vector<const trace::NodeCopy*>> bodies_;
};

inline bool IsInLoop(const Var& var) { return Scope::BodyOf(var.scope()) != nullptr; }
// Whether it is a whole array that is being written.
inline bool IsWrittenArray(const Var& var) { return var.node()->is_version && var.length() == 0; }
// Which operand of a loop, a call or an atomic op has its array result `result` as next version.
inline size_t PositionOfPrevious(const trace::NodeCopy& owner, uint32_t result) {
  return &trace::PreviousVersion(owner, result) - owner.operands.data();
}
// That of a kRoutine, or the same for a kReduce.
Routine RoutineOf(const trace::NodeCopy& node);

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_MEMBER_GRAPH_H_
