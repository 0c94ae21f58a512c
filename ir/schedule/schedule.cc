#include "ir/schedule/schedule.h"

#include <algorithm>

#include "ir/schedule/dataflow.h"
#include "ir/schedule/generalize.h"
#include "ir/schedule/partition.h"
#include "ir/schedule/storage.h"

namespace tracejit::schedule {

Plan Schedule(const Program& program, ScheduleOptions options) {
  Plan plan;
  const Dataflow flow(program);
  const Partition partition = PartitionProgram(flow);
  const std::vector<StorageId> storage_of = AssignStorage(flow, partition, plan);
  MarkChangingLiterals(flow, partition, options.constants, options.changing);

  Lowering lowering(flow, partition, storage_of, options, plan);
  for (uint32_t task = 0; task < partition.tasks.size(); ++task) {
    PlannedLaunch& launch = plan.launches[task];
    launch.width_class = partition.tasks[task].width_class;
    launch.routine = partition.tasks[task].routine;
    if (launch.routine == kNoStep) {
      lowering.LowerTask(task);
      continue;
    }
    for (const StepId input : program.operands(launch.routine)) {
      launch.buffers.push_back(storage_of[input]);
    }
    launch.buffers.push_back(storage_of[launch.routine]);
  }

  std::sort(plan.baked.begin(), plan.baked.end());
  plan.baked.erase(std::unique(plan.baked.begin(), plan.baked.end()), plan.baked.end());
  return plan;
}

}  // namespace tracejit::schedule
