// While loops over flat lists of arrays, whose lanes each run for their own number of iterations.
//
// The two functions get copies of the state. They may also scatter to any array from outside, and
// rebind one, which only the running lanes then see. To carry such arrays a loop may start again,
// and so call the functions more often. An exception undoes everything.

#ifndef ARRAY_CONTROL_LOOPS_H_
#define ARRAY_CONTROL_LOOPS_H_

#include "array/control/loop_calls.h"
#include "array/control/state.h"

namespace tracejit::array {

// Gives the final state. An entry that the functions never replace is updated in place, and is
// itself the result. If they also change it under another name, they get it and not a copy.
//
// A symbolic loop that is being differentiated and cannot be replayed is run in evaluated mode,
// with the same outcome.
Arrays WhileLoop(Arrays state, const LoopCondition& condition, const LoopBody& body,
                 const WhileOptions& options = {});

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_LOOPS_H_
