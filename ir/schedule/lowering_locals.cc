// A local array is a value like any other, and lives in scratch memory. Its last user takes that
// memory over, and any other that changes it makes a copy first.

#include <algorithm>

#include "ir/base/error.h"
#include "ir/schedule/lowering.h"

namespace tracejit::schedule {
namespace {

constexpr uint64_t kMostScratchBytes = uint64_t{64} << 20;

}  // namespace

uint32_t Lowering::NewScratch(Type type, uint64_t length) {
  uint64_t bytes = length * SizeOf(type);
  for (const ScratchArray& array : kernel_.scratch) bytes += array.length * SizeOf(array.type);
  if (bytes > kMostScratchBytes) {
    Fail(ErrorKind::kMemory, "tracejit.eval(): a kernel needs more than ", kMostScratchBytes >> 20,
         " MB for each lane's local arrays and their checkpoints. Use smaller local arrays.");
  }
  kernel_.scratch.push_back({type, static_cast<uint32_t>(length)});
  return static_cast<uint32_t>(kernel_.scratch.size() - 1);
}

ValueId Lowering::ScratchLoad(uint32_t array, ValueId index, ValueId mask) {
  if (mask != kNoValue) mask = builder_->Varying(mask);
  return builder_->Effect({.op = Op::kScratchLoad,
                           .type = kernel_.scratch[array].type,
                           .operands = {index, mask, kNoValue, kNoValue},
                           .imm = array});
}

void Lowering::ScratchStore(uint32_t array, ValueId value, ValueId index, ValueId mask) {
  if (mask != kNoValue) mask = builder_->Varying(mask);
  builder_->Effect({.op = Op::kScratchStore,
                    .type = kernel_.scratch[array].type,
                    .operands = {builder_->Varying(value), index, mask, kNoValue},
                    .imm = array});
}

void Lowering::CopyLocal(uint32_t target, uint32_t source, ValueId mask) {
  builder_->For(kernel_.scratch[source].length, [&](ValueId element) {
    ScratchStore(target, ScratchLoad(source, element), element, mask);
  });
}

// Scratch memory with the contents of `local`, which `user` may change.
uint32_t Lowering::OwnLocal(StepId local, StepId user) {
  const absl::Span<const Input> inputs = flow_.inputs(user);
  const auto uses = std::count_if(inputs.begin(), inputs.end(),
                                  [&](const Input& input) { return input.value == local; });
  if (uses == 1 && last_uses_[local] == positions_[user]) return values_[local];
  const uint32_t copy = NewScratch(program_[local].type, program_[local].length);
  CopyLocal(copy, values_[local]);
  return copy;
}

// A uniform index must be in range even if no lane is active.
ValueId Lowering::LocalIndex(StepId local, ValueId index) {
  if (!builder_->is_uniform(index)) return index;
  return builder_->Apply(Op::kMin, {index, builder_->Index(program_[local].length - 1)});
}

ValueId Lowering::LowerLocal(StepId id) {
  const Step& step = program_[id];
  const StepId first = program_.operands(id)[0];
  if (step.op == Op::kLocalRead) {
    return ScratchLoad(values_[first], LocalIndex(first, Operand(id, 1)), Running(Operand(id, 2)));
  }
  const uint32_t array =
      step.op == Op::kLocalFill ? NewScratch(step.type, step.length) : OwnLocal(first, id);
  if (step.op == Op::kLocalWrite) {
    ScratchStore(array, Operand(id, 1), LocalIndex(id, Operand(id, 2)), Running(Operand(id, 3)));
    return array;
  }
  builder_->For(step.length, [&](ValueId element) {
    if (step.op == Op::kLocalFill) return ScratchStore(array, values_[first], element);
    const ValueId sum = builder_->Apply(
        Op::kAdd, {ScratchLoad(array, element), ScratchLoad(Operand(id, 1), element)});
    ScratchStore(array, sum, element, running_);
  });
  return array;
}

}  // namespace tracejit::schedule
