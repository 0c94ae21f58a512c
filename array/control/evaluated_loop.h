// Runs a loop over whole arrays one iteration at a time, and stores its state after each.

#ifndef ARRAY_CONTROL_EVALUATED_LOOP_H_
#define ARRAY_CONTROL_EVALUATED_LOOP_H_

#include <vector>

#include "array/control/loop_calls.h"
#include "array/control/state.h"

namespace tracejit::array {

struct EvaluationOptions {
  // Lanes that have finished are dropped from the state after each iteration, unless the first one
  // shows that the rest would no longer line up with something else; see compression.h. If only a
  // later one does, the loop starts again without.
  bool compress = false;
  // For each leaf of the variables, whether it ends with the loop's width even if no lane runs.
  std::vector<bool> widens = {};
};

// `entry` is the condition as it is before the loop. Throws inside a symbolic loop.
Arrays EvaluateLoop(LoopCalls& calls, const Condition& entry, const EvaluationOptions& options);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_EVALUATED_LOOP_H_
