// Makes loops, and parts of their derivatives, from bodies.
//
// A body is never run. Applying it, or making a loop of it, records a copy of its nodes.

#ifndef IR_TRACE_COPY_BODY_H_
#define IR_TRACE_COPY_BODY_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/registry/scope.h"
#include "ir/registry/var.h"
#include "ir/trace/body.h"
#include "ir/trace/subgraph.h"

namespace tracejit::trace {

// RecordAgain, for memory ops and range checks too.
Var RecordAnyAgain(const Formula& node, absl::Span<const Var> x);
// The same for an op with several results that runs no code.
std::vector<Var> RecordSeveralAgain(const Formula& node, absl::Span<const Var> x);

// A new parameter of `scope` with the type and dimensions of `like`.
Var Parameter(Scope* scope, const Var& like);

std::vector<Var> ApplyBody(const Body& function, absl::Span<const Var> arguments, const Var& mask);

struct Loop {
  // A state that the body leaves alone ends as the very Var that it started as.
  std::vector<Var> results;
  uint32_t width = 1;
};

// `body` gives the next value of each parameter, and then the condition.
Loop MakeLoop(const Body& body, absl::Span<const Var> initial, const Var& entry_mask,
              const LoopOptions& options);

// Whether computing `values` a second time is sure to give the same in each lane, and each of their
// writes is an addition. `body` is as above.
bool IsReplayable(const Body& body, absl::Span<const Var> values);

}  // namespace tracejit::trace

#endif  // IR_TRACE_COPY_BODY_H_
