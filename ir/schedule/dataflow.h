// Which steps of a program are needed, how they nest in loops, and what each of them reads.

#ifndef IR_SCHEDULE_DATAFLOW_H_
#define IR_SCHEDULE_DATAFLOW_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/function/function.h"
#include "ir/function/program.h"
#include "ir/registry/node.h"

namespace tracejit::schedule {

struct Input {
  StepId value = kNoStep;
  Use use = Use::kLane;
};

class Dataflow {
 public:
  // What the stored steps and `roots` depend on is needed.
  explicit Dataflow(const Program& program, absl::Span<const StepId> roots = {});

  const Program& program() const { return program_; }

  // A loop's state is needed if its parameter is.
  bool is_needed(StepId id) const { return needed_[id]; }
  // The loop that a step is directly in, or kNoStep.
  StepId parent(StepId id) const { return parents_[id]; }
  // The needed steps directly in `loop`, or outside all loops for kNoStep, in the program's order.
  absl::Span<const StepId> members(StepId loop) const;

  // The steps with the same parent that a needed step reads. For a loop these include what its body
  // reads. Operands from further out count as inputs of the loop around the step.
  absl::Span<const Input> inputs(StepId id) const { return inputs_[id]; }

  // The needed kResult steps of an op with several: number `index`, or kNoStep.
  StepId result(StepId id, uint32_t index) const;
  // Whether a kCall has a needed result that is an array.
  bool writes(StepId call) const;

  // For a parameter other than a mask: the number of its state.
  uint32_t state_of(StepId parameter) const { return states_.at(parameter); }
  // Whether `id` is true in all lanes that run: it is a loop's mask.
  bool is_loop_mask(StepId id) const { return program_[id].home == id; }

  // For a version of an array, the version that it was made from.
  StepId previous_version(StepId id) const;

 private:
  void MarkNeeded(absl::Span<const StepId> roots);
  void AddUse(StepId user, StepId value, Use use);
  void CollectArguments(StepId call);
  void CollectInputs(StepId id);

  const Program& program_;
  std::vector<bool> needed_;
  std::vector<StepId> parents_;
  std::vector<absl::InlinedVector<Input, 3>> inputs_;
  absl::flat_hash_map<StepId, std::vector<StepId>> members_;
  absl::flat_hash_map<StepId, uint32_t> states_;
  absl::flat_hash_map<uint64_t, StepId> results_;
};

// Identifies a result of an op with several.
inline uint64_t ResultKey(StepId id, uint32_t index) { return uint64_t{id} << 32 | index; }

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_DATAFLOW_H_
