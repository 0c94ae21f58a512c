// Lets the targets of a switch write their results to one variable.
//
// As lowered, each target has a block and variables of its own, and a chain of selects merges them.
// Every packet then pays for every target, and for each of its results. After this pass a packet
// pays only for the blocks that it enters.

#ifndef IR_SCHEDULE_SWITCH_RESULTS_H_
#define IR_SCHEDULE_SWITCH_RESULTS_H_

#include "ir/kernel/kernel.h"

namespace tracejit::schedule {

// The code must be pruned. Gives whether it changed, and is then to be pruned again.
bool ShareSwitchResults(Kernel& kernel);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_SWITCH_RESULTS_H_
