#include "ir/schedule/schedule.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/function/print.h"
#include "ir/function/verify.h"
#include "ir/schedule/dataflow.h"
#include "ir/schedule/generalize.h"
#include "ir/schedule/listing.h"
#include "ir/schedule/partition.h"
#include "ir/schedule/storage.h"
#include "ir/schedule/verify_plan.h"

namespace tracejit::schedule {
namespace {

void LowerTasks(const Dataflow& flow, const Partition& partition,
                absl::Span<const StorageId> storage_of, const ScheduleOptions& options,
                Plan& plan) {
  TaskLowering lowering(flow, partition, storage_of, options, plan);
  for (uint32_t task = 0; task < partition.tasks.size(); ++task) {
    PlannedLaunch& launch = plan.launches[task];
    launch.width_class = partition.tasks[task].width_class;
    launch.routine = partition.tasks[task].routine;
    if (launch.routine == kNoStep) {
      lowering.LowerTask(task);
      continue;
    }
    for (const StepId input : flow.program().operands(launch.routine)) {
      launch.buffers.push_back(storage_of[input]);
    }
    if (storage_of[launch.routine] != kNoStorage)
      launch.buffers.push_back(storage_of[launch.routine]);
  }

  std::sort(plan.baked.begin(), plan.baked.end());
  plan.baked.erase(std::unique(plan.baked.begin(), plan.baked.end()), plan.baked.end());
}

}  // namespace

Plan Schedule(const Program& program, ScheduleOptions options) {
  const auto dump = [&](const char* pass, const auto&... result) {
    if (options.dump != nullptr)
      absl::StrAppend(options.dump, "after ", pass, ":\n", ToString(result...));
  };
  Verify(program, kInGraph);
  dump("capture", program, options.constants);

  const Dataflow flow(program);
  dump("liveness", flow);

  const Partition partition = PartitionProgram(flow);
  dump("partition", partition);

  Plan plan;
  const std::vector<StorageId> storage_of = AssignStorage(flow, partition, plan);
  dump("storage", plan);

  MarkChangingLiterals(flow, partition, options.constants, options.changing);
  LowerTasks(flow, partition, storage_of, options, plan);
  dump("lowering", plan);

  Verify(plan, program);
  return plan;
}

}  // namespace tracejit::schedule
