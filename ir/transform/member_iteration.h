// The body of a kIterate that varies within a batch, as a graph on placeholders again.
//
// If members may run different numbers of iterations, all go on until the last has finished. The
// body is then masked, so that a finished member keeps its state, addresses nothing and enters no
// loop: its index may well be out of range by then.

#ifndef IR_TRANSFORM_MEMBER_ITERATION_H_
#define IR_TRANSFORM_MEMBER_ITERATION_H_

#include <utility>
#include <vector>

#include "ir/function/procedure.h"
#include "ir/registry/var.h"
#include "ir/trace/subgraph.h"

namespace tracejit::transform {

struct MemberIteration {
  // `node` is a kIterate, and `varies` tells which of its operands vary.
  MemberIteration(const trace::NodeCopy& node, const std::vector<bool>& varies);

  const Iteration& iteration;
  Var number;
  std::vector<Var> states;
  std::vector<Var> next;
  std::vector<bool> state_varies;
  // The other operands that vary: the placeholder for each, and the operand.
  std::vector<std::pair<Var, Var>> operands;
  bool is_masked = false;
};

// That of a kIterate that is abstract.
inline const Iteration& IterationOf(const trace::NodeCopy& node) {
  return *node.var.node()->extra->iteration;
}

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_MEMBER_ITERATION_H_
