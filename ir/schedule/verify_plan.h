// Checks the lifetimes of a plan's storage.

#ifndef IR_SCHEDULE_VERIFY_PLAN_H_
#define IR_SCHEDULE_VERIFY_PLAN_H_

#include "ir/function/program.h"
#include "ir/schedule/plan.h"

namespace tracejit::schedule {

// Throws an internal error unless each launch has the buffers that its kernel declares, between
// their allocation and their release, and each stored step of `program` is an output.
void Verify(const Plan& plan, const Program& program);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_VERIFY_PLAN_H_
