// Orders the steps of a kernel or of a loop body, and finds those that a packet may skip.
//
// A step whose value reaches its users only through the taken side of merges by one mask is guarded
// by that mask: it matters only in packets where a lane has it set. This recovers the user's
// branches, and those of their derivatives, from masks and merges.

#ifndef IR_SCHEDULE_ORDER_H_
#define IR_SCHEDULE_ORDER_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/function/program.h"
#include "ir/schedule/dataflow.h"

namespace tracejit::schedule {

// Steps that run one after the other.
struct Run {
  // If there are any, the steps need to run only where all of them hold. Each is computed earlier.
  std::vector<StepId> masks;
  std::vector<StepId> steps;
};

struct Ordering {
  std::vector<Run> head;  // What `first` depends on.
  std::vector<Run> rest;
};

// `steps` have one parent and are in the program's order. The values of `roots` are needed in all
// lanes. The order follows `trace_order` as far as it can, since users keep few values alive, and
// puts the reads of an array before the write that replaces it. `first` may be kNoStep.
Ordering OrderSteps(const Dataflow& flow, absl::Span<const StepId> steps,
                    absl::Span<const StepId> roots, StepId first,
                    absl::Span<const uint64_t> trace_order);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_ORDER_H_
