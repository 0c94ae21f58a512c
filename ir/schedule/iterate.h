// Records a kIterate, from code that was traced on placeholders (ir/trace/placeholder.h).

#ifndef IR_SCHEDULE_ITERATE_H_
#define IR_SCHEDULE_ITERATE_H_

#include <memory>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "ir/function/procedure.h"
#include "ir/registry/var.h"

namespace tracejit::schedule {

// Whatever else `next` depends on is computed once, before the first iteration. The same
// placeholders and nodes may serve any number of bodies.
struct IterationBody {
  Var number;  // The placeholder for the UInt32 number of the iteration.
  std::vector<Var> states;
  std::vector<Var> next;
  // Further placeholders, each with the value that it stands for.
  std::vector<std::pair<Var, Var>> definitions;
};

// The last value of each state. Those beyond `initial` start out arbitrary. `count` may be empty.
std::vector<Var> RecordIteration(const IterationBody& body, absl::Span<const Var> initial,
                                 const Var& count, Trips trips);

// The same for an iteration that is at hand, with its operands.
std::vector<Var> RecordIteration(std::shared_ptr<const Iteration> iteration,
                                 absl::Span<const Var> operands);

// A single iteration whose results are the pending `values`. Appends its operands, which are the
// evaluated arrays and the arguments that they come from.
Iteration CaptureOnce(absl::Span<const Var> values, std::vector<Var>& operands);

// For each of `placeholders`, whether one of `values` depends on it.
std::vector<bool> UsedBy(absl::Span<const Var> values, absl::Span<const Var> placeholders);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_ITERATE_H_
