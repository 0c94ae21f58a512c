// Gives buffers to the steps that are in memory, and decides which writes work in place.

#ifndef IR_SCHEDULE_STORAGE_H_
#define IR_SCHEDULE_STORAGE_H_

#include <vector>

#include "ir/schedule/dataflow.h"
#include "ir/schedule/partition.h"
#include "ir/schedule/plan.h"

namespace tracejit::schedule {

// Fills in all of `plan` that concerns storage, but for the launches' own lists of buffers. Returns
// the storage of each step that is in memory, and of each Write::name.
std::vector<StorageId> AssignStorage(const Dataflow& flow, const Partition& partition, Plan& plan);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_STORAGE_H_
