#include "ir/schedule/shapes.h"

#include <algorithm>

namespace tracejit::schedule {

bool Shapes::Diverges(StepId id) const {
  const LoopView loop(program_, id);
  const bool counts_down = static_cast<LoopHint>(program_[id].mode) == LoopHint::kCountdown;
  return shapes_[loop.entry()] != Shape::kUniform ||
         shapes_[counts_down ? loop.initial(0) : loop.condition()] != Shape::kUniform;
}

Shape Shapes::Infer(StepId id) const {
  const Step& step = program_[id];
  if (step.is_array() || step.op == Op::kLoop || flow_.is_loop_mask(id)) return Shape::kUniform;
  if (step.is_local() || step.op == Op::kLocalRead) return Shape::kVarying;
  if (step.op == Op::kLane) return Shape::kStructured;

  if (step.op == Op::kParameter) {
    const StepId owner = flow_.parent(id);
    const LoopView loop(program_, owner);
    const uint32_t state = flow_.state_of(id);
    // The lanes of a countdown finish together instead of starting together.
    if (static_cast<LoopHint>(program_[owner].mode) == LoopHint::kCountdown && Diverges(owner)) {
      return state == 0 ? Shape::kUniform : Shape::kVarying;
    }
    return std::max(shapes_[loop.initial(state)], shapes_[loop.next(state)]);
  }
  if (step.op == Op::kResult) {
    const StepId owner = program_.operands(id)[0];
    if (program_[owner].op == Op::kAtomic || Diverges(owner) ||
        static_cast<LoopHint>(program_[owner].mode) == LoopHint::kSeek) {
      return Shape::kVarying;
    }
    return shapes_[LoopView(program_, owner).parameter(step.index)];
  }

  Shape shape = Shape::kUniform;
  for (const StepId operand : program_.operands(id).subspan(step.op == Op::kGather ? 1 : 0)) {
    shape = std::max(shape, shapes_[operand]);
  }
  const bool keeps_structure =
      !IsFloat(step.type) && step.op != Op::kGather && step.op != Op::kXor && step.op != Op::kMulHi;
  return shape == Shape::kStructured && !keeps_structure ? Shape::kVarying : shape;
}

void Shapes::Reset(StepId loop) {
  for (const StepId id : flow_.members(loop)) {
    shapes_[id] = Shape::kUniform;
    if (program_[id].op == Op::kLoop) Reset(id);
  }
}

bool Shapes::Raise(StepId loop) {
  bool changed = false;
  for (const StepId id : flow_.members(loop)) {
    if (program_[id].op == Op::kLoop) changed |= Raise(id);
    const Shape shape = Infer(id);
    changed |= shape > shapes_[id];
    shapes_[id] = std::max(shapes_[id], shape);
  }
  return changed;
}

void Shapes::Solve(StepId loop, bool varying_state) {
  Reset(loop);
  const LoopView view(program_, loop);
  for (uint32_t i = 0; i < view.states() && varying_state; ++i) {
    shapes_[view.parameter(i)] = Shape::kVarying;
  }
  while (Raise(loop)) {
  }
}

}  // namespace tracejit::schedule
