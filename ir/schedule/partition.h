// Divides a program into launches.
//
// A step's stage is its depth in barriers: reductions, routines, scatters, and gathers from
// computed arrays. Each stage has one kernel for each width, so the number of launches depends on
// that depth and not on the length of the program.

#ifndef IR_SCHEDULE_PARTITION_H_
#define IR_SCHEDULE_PARTITION_H_

#include <cstdint>
#include <vector>

#include "ir/base/op.h"
#include "ir/function/program.h"
#include "ir/schedule/dataflow.h"

namespace tracejit::schedule {

inline constexpr uint32_t kNoTask = ~uint32_t{0};

// A scatter, an atomic, or an array that a loop or a call writes, outside all loops.
struct Write {
  StepId owner = kNoStep;   // The step that does it.
  StepId name = kNoStep;    // The same, the loop's parameter, or the call's result.
  StepId target = kNoStep;  // The version that it starts from.
  StepId result = kNoStep;  // The version that it makes, if that is needed.
};

// Successive writes that go into one buffer with no barrier between them, because their order does
// not matter or because they have one lane.
using WriteChain = std::vector<Write>;

// One launch.
struct Task {
  uint32_t width_class = kUnitWidth;
  StepId routine = kNoStep;
  std::vector<StepId> members;  // What it computes outside loops, in the program's order.
};

struct Partition {
  std::vector<Task> tasks;  // In the order in which they run.
  // For each step, the task that puts it in memory or that alone runs it. Others have kNoTask, and
  // are computed by each task that needs them.
  std::vector<uint32_t> owners;
  std::vector<bool> in_memory;
  std::vector<WriteChain> chains;
};

Partition PartitionProgram(const Dataflow& flow);

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_PARTITION_H_
