// Turns steps into the instructions of a kernel. TaskLowering says how a launch gets its inputs and
// stores its outputs, and lowering_calls.cc how a function does.
//
// lowering.cc has the steps that run straight through, lowering_loops.cc the loops,
// lowering_checkpoints.cc those that reverse-mode derivatives seek in, and lowering_locals.cc the
// local arrays.

#ifndef IR_SCHEDULE_LOWERING_H_
#define IR_SCHEDULE_LOWERING_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ir/function/function.h"
#include "ir/function/program.h"
#include "ir/kernel/kernel.h"
#include "ir/schedule/dataflow.h"
#include "ir/schedule/kernel_builder.h"
#include "ir/schedule/marker.h"
#include "ir/schedule/order.h"
#include "ir/schedule/variation.h"

namespace tracejit::schedule {

// The functions of one kernel. Each is lowered once for each way in which it is called.
struct Callees {
  // The function, which of its results are needed, and how each argument varies. An array counts
  // as varying if the caller writes it.
  using Key = std::tuple<const Function*, std::vector<bool>, std::vector<Variation>>;

  // The function's parameter behind each port but the first, which has the running lanes, and
  // behind each buffer slot.
  struct Interface {
    std::vector<uint32_t> ports;
    std::vector<uint32_t> buffers;
  };

  absl::flat_hash_map<Key, uint32_t> numbers;
  std::vector<Kernel> kernels;
  std::vector<Interface> interfaces;
  std::vector<Section>* sections = nullptr;  // Under a profile: those of the kernel and of them.
};

class Lowering {
 public:
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;

 protected:
  // `trace_order` is as for OrderSteps. `scratch_budget` is in bytes for each lane, for the
  // checkpoints of one loop.
  Lowering(const Dataflow& flow, absl::Span<const uint64_t> trace_order, size_t scratch_budget);
  ~Lowering() = default;

  // Starts a kernel. The subclass then sets `running_`.
  void Begin(bool scalar, Callees& callees);
  // `outputs` are needed in all lanes.
  void LowerSteps(absl::Span<const StepId> steps, absl::Span<const StepId> outputs);
  // Gives a value to a step that is not among them.
  void Provide(StepId id, ValueId value, Variation variation);
  void Define(StepId id, ValueId value);
  uint32_t Slot(StepId id, BufferUse::Access access, ReduceOp op = ReduceOp::kNone);
  // What BufferOf gave for each slot.
  std::vector<uint32_t> Buffers() const;

  uint32_t NewScratch(Type type, uint64_t length);
  ValueId ScratchLoad(uint32_t array, ValueId index, ValueId mask = kNoValue);
  void ScratchStore(uint32_t array, ValueId value, ValueId index, ValueId mask = kNoValue);

  const Dataflow& flow_;
  const Program& program_;
  Variations variations_;
  // For each step, in the current kernel: its value, or the scratch array of a local.
  std::vector<ValueId> values_;
  Kernel kernel_;
  std::optional<KernelBuilder> builder_;
  Marker marker_;
  ValueId running_ = kNoValue;  // At least one lane of it is true.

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

  // What differs between a launch and a function.
  virtual bool is_function() const = 0;
  // Makes a step available that is not among those being lowered.
  virtual void Load(StepId id) = 0;
  // The value of a kLiteral, a kArgument or a kLane.
  virtual ValueId Leaf(StepId id) = 0;
  virtual void OnDefined(StepId id) = 0;
  // A number for the memory of an array.
  virtual uint32_t BufferOf(StepId array) const = 0;
  // Whether the kernel writes an array that it reads.
  virtual bool IsWritten(StepId array) const = 0;
  // The site of a kCheck, or of number `check` in the function of a kCall.
  virtual uint32_t Site(StepId id, uint32_t check) = 0;

  // lowering.cc
  uint32_t ReadSlot(StepId array);
  void NoteUses(const Ordering& ordering, absl::Span<const StepId> roots);
  void LowerRuns(absl::Span<const Run> runs);
  void LowerGuarded(const Run& run);
  void LowerStep(StepId id);
  void LoadInputs(StepId id);
  ValueId Compute(StepId id);
  ValueId LowerCheck(StepId id);
  ValueId LowerGather(StepId id);
  void LowerScatter(StepId id);
  void LowerAtomic(StepId id);
  void LowerReduce(StepId id);
  ValueId Running(ValueId mask) { return builder_->Apply(Op::kAnd, {running_, mask}); }
  ValueId Operand(StepId id, size_t position) const {
    return values_[program_.operands(id)[position]];
  }

  // lowering_calls.cc
  uint32_t LowerCallee(StepId id);
  uint32_t AddCallSite(StepId id, uint32_t callee);
  void LowerCall(StepId id);

  // lowering_external.cc
  void LowerExternal(StepId id);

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

  // lowering_products.cc
  void LowerMatVec(StepId id);
  void LowerOuterAdd(StepId id);

  // lowering_locals.cc
  void CopyLocal(uint32_t target, uint32_t source, ValueId mask = kNoValue);
  uint32_t OwnLocal(StepId local, StepId user);
  ValueId LocalIndex(StepId local, ValueId index);
  ValueId LowerLocal(StepId id);

  absl::Span<const uint64_t> trace_order_;
  size_t scratch_budget_;

  uint32_t kernel_number_ = 0;
  std::vector<uint32_t> defined_in_;  // The kernel that `values_` is for.
  std::vector<StepId> arrays_;       // For a version in a loop, the Write::name that it belongs to.
  std::vector<uint32_t> positions_;  // In the order of its kernel or loop body.
  std::vector<uint32_t> last_uses_;  // The position of its last user.

  std::optional<uint32_t> external_rows_;  // The scratch array of the kernel's external calls.
  Callees* callees_ = nullptr;
  absl::flat_hash_map<uint32_t, uint32_t> slots_;
  absl::flat_hash_map<uint64_t, ValueId> results_;  // Of the ops with several, so far.
  std::vector<StepId> tested_masks_;                // They are known to hold in a running lane.
  Countdown countdown_;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_LOWERING_H_
