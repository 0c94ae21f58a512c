// Turns the tasks of a partition into kernels.
//
// lowering.cc has the steps that run straight through, lowering_loops.cc the loops,
// lowering_checkpoints.cc those that reverse-mode derivatives seek in, and lowering_locals.cc the
// local arrays.

#ifndef IR_SCHEDULE_LOWERING_H_
#define IR_SCHEDULE_LOWERING_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ir/function/program.h"
#include "ir/kernel/kernel.h"
#include "ir/schedule/dataflow.h"
#include "ir/schedule/kernel_builder.h"
#include "ir/schedule/order.h"
#include "ir/schedule/partition.h"
#include "ir/schedule/plan.h"
#include "ir/schedule/variation.h"

namespace tracejit::schedule {

struct ScheduleOptions {
  absl::Span<const Bits> constants;
  std::vector<bool> changing;  // For each constant: whether to pass it as an argument.
  absl::Span<const uint64_t> trace_order;
  size_t scratch_budget = 0;  // In bytes for each lane, for the checkpoints of one loop.
};

class Lowering {
 public:
  Lowering(const Dataflow& flow, const Partition& partition, absl::Span<const StorageId> storage_of,
           const ScheduleOptions& options, Plan& plan);

  // Fills in the kernel of the task's launch, and its buffers, arguments and sites.
  void LowerTask(uint32_t task);

 private:
  // The cells that hold one needed state of a loop.
  struct State {
    uint32_t number = 0;
    StepId parameter = kNoStep;
    StepId next = kNoStep;
    StepId result = kNoStep;
    ValueId cell = kNoValue;   // A variable, or the scratch array of a local.
    ValueId final = kNoValue;  // The variable that has each lane's last value, if it is needed.
  };

  // The countdown loop whose body is being lowered.
  struct Countdown {
    StepId loop = kNoStep;
    ValueId lanes = kNoValue;  // Those that entered it.
    ValueId trips = kNoValue;  // Of each lane.
    ValueId most_trips = kNoValue;
  };

  // lowering.cc
  void NoteUses(const Ordering& ordering, absl::Span<const StepId> roots);
  void LowerRuns(absl::Span<const Run> runs);
  void LowerGuarded(const Run& run);
  void LowerStep(StepId id);
  void LoadInputs(StepId id);
  void Load(StepId id);
  void Define(StepId id, ValueId value);
  ValueId Compute(StepId id);
  ValueId LowerCheck(StepId id);
  ValueId LowerGather(StepId id);
  void LowerScatter(StepId id);
  void LowerAtomic(StepId id);
  void LowerReduce(StepId id);
  void Store(StepId id);
  uint32_t Slot(StepId id, BufferUse::Access access, ReduceOp op = ReduceOp::kNone);
  ValueId Argument(Type type, PlannedArgument source);
  ValueId Running(ValueId mask) { return builder_->Apply(Op::kAnd, {running_, mask}); }
  ValueId Operand(StepId id, size_t position) const {
    return values_[program_.operands(id)[position]];
  }

  // lowering_loops.cc
  void LowerLoop(StepId id);
  void LowerIterations(StepId id, absl::Span<const State> states, ValueId entry);
  std::vector<State> DeclareStates(StepId id, bool diverges);
  Ordering OrderBody(StepId id, absl::Span<const State> states);
  void BindParameters(StepId id, absl::Span<const State> states);
  void Advance(absl::Span<const State> states, bool blend_all);

  // lowering_checkpoints.cc
  bool CanUseCheckpoints(StepId id) const;
  void LowerSeek(StepId id);

  // lowering_locals.cc
  uint32_t NewScratch(Type type, uint64_t length);
  ValueId ScratchLoad(uint32_t array, ValueId index, ValueId mask = kNoValue);
  void ScratchStore(uint32_t array, ValueId value, ValueId index, ValueId mask = kNoValue);
  void CopyLocal(uint32_t target, uint32_t source, ValueId mask = kNoValue);
  uint32_t OwnLocal(StepId local, StepId user);
  ValueId LocalIndex(StepId local, ValueId index);
  ValueId LowerLocal(StepId id);
  ValueId LocalAddress(StepId id, ValueId element);
  uint32_t LoadLocal(StepId id);
  void StoreLocal(StepId id);

  const Dataflow& flow_;
  const Program& program_;
  const Partition& partition_;
  absl::Span<const StorageId> storage_of_;
  const ScheduleOptions& options_;
  Plan& plan_;
  Variations variations_;

  // For each step, in the current kernel: its value, or the scratch array of a local.
  std::vector<ValueId> values_;
  std::vector<uint32_t> defined_in_;  // The task that `values_` is for.
  std::vector<StepId> arrays_;       // For a version in a loop, the Write::name that it belongs to.
  std::vector<uint32_t> positions_;  // In the order of its kernel or loop body.
  std::vector<uint32_t> last_uses_;  // The position of its last user.

  uint32_t task_ = kNoTask;
  PlannedLaunch* launch_ = nullptr;
  Kernel kernel_;
  std::optional<KernelBuilder> builder_;
  absl::flat_hash_map<StorageId, uint32_t> slots_;
  absl::flat_hash_map<uint64_t, ValueId> results_;  // Of the loops and atomics lowered so far.
  ValueId running_ = kNoValue;                      // At least one lane of it is true.
  Countdown countdown_;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_LOWERING_H_
