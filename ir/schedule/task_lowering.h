// Turns the tasks of a partition into kernels.

#ifndef IR_SCHEDULE_TASK_LOWERING_H_
#define IR_SCHEDULE_TASK_LOWERING_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ir/schedule/lowering.h"
#include "ir/schedule/partition.h"
#include "ir/schedule/plan.h"

namespace tracejit::schedule {

struct ScheduleOptions {
  absl::Span<const Bits> constants;
  std::vector<bool> changing;  // For each constant: whether to pass it as an argument.
  absl::Span<const uint64_t> trace_order;
  size_t scratch_budget = 0;    // In bytes for each lane, for the checkpoints of one loop.
  std::string* dump = nullptr;  // Receives the result of each pass.
};

class TaskLowering final : public Lowering {
 public:
  TaskLowering(const Dataflow& flow, const Partition& partition,
               absl::Span<const StorageId> storage_of, const ScheduleOptions& options, Plan& plan);

  // Fills in the kernel of the task's launch, and its buffers, arguments and sites.
  void LowerTask(uint32_t task);

 private:
  bool is_function() const override { return false; }
  void Load(StepId id) override;
  ValueId Leaf(StepId id) override;
  void OnDefined(StepId id) override;
  uint32_t BufferOf(StepId array) const override { return storage_of_[array]; }
  bool IsWritten(StepId array) const override { return flow_.parent(array) != kNoStep; }
  uint32_t Site(StepId id, uint32_t check) override;

  ValueId Argument(Type type, PlannedArgument source);
  ValueId LocalAddress(StepId id, ValueId element);
  uint32_t LoadLocal(StepId id);
  void StoreLocal(StepId id);

  const Partition& partition_;
  absl::Span<const StorageId> storage_of_;
  const ScheduleOptions& options_;
  Plan& plan_;
  PlannedLaunch* launch_ = nullptr;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_TASK_LOWERING_H_
