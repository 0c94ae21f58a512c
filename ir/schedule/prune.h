// Dead code elimination for kernels.

#ifndef IR_SCHEDULE_PRUNE_H_
#define IR_SCHEDULE_PRUNE_H_

#include "ir/kernel/kernel.h"

namespace tracejit::schedule {

// Drops the instructions, variables and whole blocks on which no write to memory depends.
void Prune(Kernel& kernel);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_PRUNE_H_
