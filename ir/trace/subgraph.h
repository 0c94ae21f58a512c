// A copy of part of the graph, which can be read without the lock and recorded again.

#ifndef IR_TRACE_SUBGRAPH_H_
#define IR_TRACE_SUBGRAPH_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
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
};

// The nodes that are `inside` and can be reached from `roots` through such nodes, oldest first.
// Gives nothing if there are more than `limit`. `inside` runs under the graph's lock.
std::optional<std::vector<NodeCopy>> CopySubgraph(absl::Span<const Var> roots,
                                                  absl::FunctionRef<bool(const Node&)> inside,
                                                  size_t limit = ~size_t{0});

// Records an elementwise op, a kMerge or a kCopy again, with other operands of any width.
Var RecordAgain(const NodeCopy& node, absl::Span<const Var> operands);

}  // namespace tracejit::trace

#endif  // IR_TRACE_SUBGRAPH_H_
