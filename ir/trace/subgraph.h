// A copy of part of the graph, which can be read without the lock and recorded again.

#ifndef IR_TRACE_SUBGRAPH_H_
#define IR_TRACE_SUBGRAPH_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/function/function.h"
#include "ir/registry/graph.h"
#include "ir/registry/node.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

using VarList = absl::InlinedVector<Var, 4>;

struct NodeCopy {
  Var var;
  Op op = Op::kLiteral;
  uint8_t mode = 0;
  Bits bits = 0;
  VarList operands;
  std::shared_ptr<const Function> function;  // Of a kCall.
};

// The nodes that are `inside` and can be reached from `roots` through such nodes, oldest first.
// Gives nothing if there are more than `limit`. `inside` runs under the graph's lock.
std::optional<std::vector<NodeCopy>> CopySubgraph(absl::Span<const Var> roots,
                                                  absl::FunctionRef<bool(const Node&)> inside,
                                                  size_t limit = ~size_t{0});

// The operation by which a kScatter or a kCall writes its operand number `position`.
inline ReduceOp WritingOp(const NodeCopy& node, size_t position) {
  return node.op == Op::kCall ? node.function->parameters()[position - 1].op
                              : static_cast<ReduceOp>(node.mode & ~kDisjoint);
}

// The operand of `owner` that its result number `result`, an array, is the next version of.
inline const Var& PreviousVersion(const NodeCopy& owner, uint32_t result) {
  if (owner.op == Op::kLoop)
    return owner.operands[LoopLayout(owner.operands.size()).initial(result)];
  return owner.operands[owner.op == Op::kCall ? 1 + owner.function->written(result) : 0];
}

// What a node computes from its operands.
struct Formula {
  Op op = Op::kLiteral;
  Type type = Type::kBool;
  uint8_t mode = 0;
  uint32_t length = 0;
  Bits bits = 0;
};

inline Formula FormulaOf(const NodeCopy& node) {
  return {node.op, node.var.type(), node.mode, node.var.length(), node.bits};
}

// Records an elementwise op, a kMerge or a kCopy again, with other operands of any width.
Var RecordAgain(const Formula& node, absl::Span<const Var> operands);

}  // namespace tracejit::trace

#endif  // IR_TRACE_SUBGRAPH_H_
