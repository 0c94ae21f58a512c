// Tells whether two lists of values are the same formulas, perhaps of other evaluated arrays.
// Tracing takes the same decisions on both then, and gives the same code.

#ifndef IR_TRACE_SIGNATURE_H_
#define IR_TRACE_SIGNATURE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/registry/node.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

// Appends the signature of `roots` to `words`. A root may be null, and the caller keeps the others
// alive. The evaluated arrays and the arguments under them go to `leaves`, in an order that the
// signature determines.
//
// Gives false unless they are made of at most `most_nodes` nodes that each work lane by lane or
// gather, outside of any loop, branch or scan.
bool AppendSignature(absl::Span<Node* const> roots, size_t most_nodes, std::vector<uint32_t>& words,
                     std::vector<Var>& leaves);

}  // namespace tracejit::trace

#endif  // IR_TRACE_SIGNATURE_H_
