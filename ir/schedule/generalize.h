// Lets the tasks of an unrolled loop share a kernel when only their literals differ.

#ifndef IR_SCHEDULE_GENERALIZE_H_
#define IR_SCHEDULE_GENERALIZE_H_

#include <vector>

#include "absl/types/span.h"
#include "ir/base/type.h"
#include "ir/schedule/dataflow.h"
#include "ir/schedule/partition.h"

namespace tracejit::schedule {

// Sets `changing` for the constants that take several values across tasks of one shape.
void MarkChangingLiterals(const Dataflow& flow, const Partition& partition,
                          absl::Span<const Bits> constants, std::vector<bool>& changing);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_GENERALIZE_H_
