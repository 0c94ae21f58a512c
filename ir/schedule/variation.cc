#include "ir/schedule/variation.h"

#include <algorithm>

namespace tracejit::schedule {

bool Variations::Diverges(StepId id) const {
  const LoopView loop(program_, id);
  const bool counts_down = static_cast<LoopHint>(program_[id].mode) == LoopHint::kCountdown;
  return variations_[loop.entry()] != Variation::kUniform ||
         variations_[counts_down ? loop.initial(0) : loop.condition()] != Variation::kUniform;
}

Variation Variations::Infer(StepId id) const {
  const Step& step = program_[id];
  if (step.is_array() || Has(step.op, kRunsCode) || flow_.is_loop_mask(id))
    return Variation::kUniform;
  if (step.is_local() || step.op == Op::kLocalRead) return Variation::kVarying;
  if (step.op == Op::kLane) return Variation::kStructured;

  if (step.op == Op::kParameter) {
    const StepId owner = flow_.parent(id);
    const LoopView loop(program_, owner);
    const uint32_t state = flow_.state_of(id);
    // The lanes of a countdown finish together instead of starting together.
    if (static_cast<LoopHint>(program_[owner].mode) == LoopHint::kCountdown && Diverges(owner)) {
      return state == 0 ? Variation::kUniform : Variation::kVarying;
    }
    return std::max(variations_[loop.initial(state)], variations_[loop.next(state)]);
  }
  if (step.op == Op::kResult) {
    const StepId owner = program_.operands(id)[0];
    if (program_[owner].op != Op::kLoop || Diverges(owner) ||
        static_cast<LoopHint>(program_[owner].mode) == LoopHint::kSeek) {
      return Variation::kVarying;
    }
    return variations_[LoopView(program_, owner).parameter(step.index)];
  }

  Variation variation = Variation::kUniform;
  for (const StepId operand : program_.operands(id).subspan(step.op == Op::kGather ? 1 : 0)) {
    variation = std::max(variation, variations_[operand]);
  }
  const bool keeps_structure =
      !IsFloat(step.type) && step.op != Op::kGather && step.op != Op::kXor && step.op != Op::kMulHi;
  return variation == Variation::kStructured && !keeps_structure ? Variation::kVarying : variation;
}

void Variations::Reset(StepId loop) {
  for (const StepId id : flow_.members(loop)) {
    variations_[id] = Variation::kUniform;
    if (program_[id].op == Op::kLoop) Reset(id);
  }
}

bool Variations::Raise(StepId loop) {
  bool changed = false;
  for (const StepId id : flow_.members(loop)) {
    if (program_[id].op == Op::kLoop) changed |= Raise(id);
    const Variation variation = Infer(id);
    changed |= variation > variations_[id];
    variations_[id] = std::max(variations_[id], variation);
  }
  return changed;
}

void Variations::Solve(StepId loop, bool varying_state) {
  Reset(loop);
  const LoopView view(program_, loop);
  for (uint32_t i = 0; i < view.states() && varying_state; ++i) {
    variations_[view.parameter(i)] = Variation::kVarying;
  }
  while (Raise(loop)) {
  }
}

}  // namespace tracejit::schedule
