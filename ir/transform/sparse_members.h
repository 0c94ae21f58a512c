// Follows the few elements other than zero of a member's vector, where the trace shows them.
//
// The directions of a Jacobian are one-hot, and stay sparse under elementwise factors, sums of two,
// slices and shifts. Such a vector is kept as a short list of terms, each with one lane for each
// member. Its sum is then a few additions, its product with a matrix a few rows, and where all of
// it is needed it is scattered into zeros. A zero thus suppresses what is not finite, as it does in
// derivatives, so nothing is followed without Flag::kFastMath.

#ifndef IR_TRANSFORM_SPARSE_MEMBERS_H_
#define IR_TRANSFORM_SPARSE_MEMBERS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/base/op.h"
#include "ir/registry/var.h"
#include "ir/trace/subgraph.h"
#include "ir/transform/batch_layout.h"
#include "ir/transform/member_graph.h"

namespace tracejit::transform {

class SparseMembers {
 public:
  using Stacker = absl::FunctionRef<Var(const Var&)>;

  SparseMembers(const BatchLayout& layout, const MemberGraph& graph)
      : layout_(layout), graph_(graph) {}

  // To be called for the stacked nodes in order. Gives the stacked value of the node if terms are
  // the quicker way to it, and otherwise nothing. `stacked` gives those of earlier nodes.
  Var Visit(const trace::NodeCopy& node, Stacker stacked);
  bool Follows(const Var& var) const { return vectors_.contains(var.id()); }

 private:
  // The others are arbitrary where it is not present. Terms with one position add up.
  struct Term {
    Var position;
    Var value;
    Var is_present;
  };
  using Terms = std::vector<Term>;

  struct Vector {
    Terms terms;
    bool has_moved = false;  // Its dense formula reads or writes memory.
  };

  // Of `var` as an operand of `width` lanes. Zeros have no terms.
  std::optional<Terms> TermsOf(const Var& var, uint32_t width) const;
  std::optional<Terms> Follow(const trace::NodeCopy& node, Stacker stacked) const;
  std::optional<Terms> OneHot(const trace::NodeCopy& cast, Stacker stacked) const;
  std::optional<Terms> Product(Op op, const trace::NodeCopy& node, Stacker stacked) const;
  std::optional<Terms> GuardedQuotient(const trace::NodeCopy& select) const;
  std::optional<Terms> Selected(const trace::NodeCopy& node) const;
  std::optional<Terms> Gathered(const trace::NodeCopy& node) const;
  std::optional<Terms> Scattered(const trace::NodeCopy& node, Stacker stacked) const;
  static std::optional<Terms> Added(std::optional<Terms> a, const std::optional<Terms>& b);

  Var Dense(const Terms& terms, const Var& like) const;
  Var Sum(const Var& vector) const;
  Var MatrixProduct(const trace::NodeCopy& node) const;

  const BatchLayout& layout_;
  const MemberGraph& graph_;
  absl::flat_hash_map<uint64_t, Vector> vectors_;
};

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_SPARSE_MEMBERS_H_
