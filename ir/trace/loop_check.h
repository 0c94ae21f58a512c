// Checks that a function makes sense as the body of a loop.

#ifndef IR_TRACE_LOOP_CHECK_H_
#define IR_TRACE_LOOP_CHECK_H_

#include <cstdint>

#include "absl/types/span.h"
#include "ir/registry/var.h"
#include "ir/trace/body.h"
#include "ir/trace/subgraph.h"

namespace tracejit::trace {

// Returns the loop's width. Throws if a state changes its type, if widths disagree, or if a state
// is used both lane by lane and as an array that changes. `nodes` are those of `body`.
uint32_t CheckLoop(const Body& body, absl::Span<const NodeCopy> nodes,
                   absl::Span<const Var> initial, const Var& entry_mask,
                   const LoopOptions& options);

}  // namespace tracejit::trace

#endif  // IR_TRACE_LOOP_CHECK_H_
