// Listings of what the passes give.

#ifndef IR_SCHEDULE_LISTING_H_
#define IR_SCHEDULE_LISTING_H_

#include <string>

#include "ir/schedule/dataflow.h"
#include "ir/schedule/partition.h"
#include "ir/schedule/plan.h"

namespace tracejit::schedule {

// The needed steps, and what each reads.
std::string ToString(const Dataflow& flow);
// The steps of each task. Those in memory have a star.
std::string ToString(const Partition& partition);
// The launches and their storage, with the kernels that they have so far.
std::string ToString(const Plan& plan);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_LISTING_H_
