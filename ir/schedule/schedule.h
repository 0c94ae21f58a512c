// The passes from a program to a plan.

#ifndef IR_SCHEDULE_SCHEDULE_H_
#define IR_SCHEDULE_SCHEDULE_H_

#include "ir/function/program.h"
#include "ir/schedule/plan.h"
#include "ir/schedule/task_lowering.h"

namespace tracejit::schedule {

// Groups the steps of `program` into kernels, one for each stage and width. Launches nothing, so a
// plan can be cached and replayed.
Plan Schedule(const Program& program, ScheduleOptions options);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_SCHEDULE_H_
