// An external call passes its words through a scratch array, which every tier already lays out in
// rows. All calls of a kernel or a function share that array.

#include <algorithm>

#include "ir/schedule/lowering.h"

namespace tracejit::schedule {

void Lowering::LowerExternal(StepId id) {
  KernelBuilder& b = *builder_;
  const Step& step = program_[id];
  const uint32_t result_count = step.mode;
  if (!external_rows_) external_rows_ = NewScratch(Type::kUInt32, 1);
  const uint32_t rows = *external_rows_;
  uint32_t& length = kernel_.scratch[rows].length;
  length = std::max({length, step.operand_count - 1, result_count});

  const ValueId address =
      b.Pure({.op = Op::kGather,
              .type = Type::kUInt64,
              .uniform = true,
              .operands = {b.Index(0), b.Literal(Type::kBool, 1), kNoValue, kNoValue},
              .imm = ReadSlot(program_.operands(id)[0])});
  uint32_t needed = result_count;
  while (flow_.result(id, needed - 1) == kNoStep) --needed;
  const ValueId mask = Running(Operand(id, 1));
  ScratchStore(rows, b.Apply(Op::kSelect, {mask, b.Index(needed), b.Index(0)}), b.Index(0));
  for (uint32_t i = 2; i < step.operand_count; ++i)
    ScratchStore(rows, Operand(id, i), b.Index(i - 1));
  b.Effect({.op = Op::kExternal,
            .type = Type::kUInt32,
            .operands = {address, kNoValue, kNoValue, kNoValue},
            .imm = rows});
  for (uint32_t i = 0; i < needed; ++i) {
    if (flow_.result(id, i) == kNoStep) continue;
    results_[ResultKey(id, i)] = ScratchLoad(rows, b.Index(i), mask);
  }
}

}  // namespace tracejit::schedule
