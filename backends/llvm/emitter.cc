#include "backends/llvm/emitter.h"

#include <utility>

#include "backends/llvm/arithmetic.h"
#include "backends/llvm/reserve.h"

namespace tracejit::codegen {

Emitter::Emitter(const Kernel& kernel, PacketShape shape, Builder& builder, Target& target)
    : kernel_(kernel),
      shape_(shape),
      builder_(builder),
      target_(target),
      definitions_(kernel.code.size()) {}

void Emitter::Emit(ValueId id) {
  Reserve::Check();
  const Instruction& in = kernel_.code[id];
  Operands operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (in.operands[i] != kNoValue) operands[i] = Get(in.operands[i]);
  }
  switch (in.op) {
    case Op::kLiteral: return Define(id, {builder_.Literal(in.type, in.imm)});
    case Op::kSplat:
      return Define(id, Packet(shape_.parts, builder_.Splat(operands[0][0], shape_.lanes)));
    case Op::kVariable: return Define(id, NewCells(id));
    case Op::kGet: return Define(id, ReadCells(in.operands[0], operands[0]));
    case Op::kSet: return WriteCells(in.operands[0], operands[0], operands[1]);
    case Op::kIf:
    case Op::kEndIf:
    case Op::kRepeat:
    case Op::kBreakUnless:
    case Op::kEndRepeat: return EmitControl(in.op, operands[0]);
    default:
      return Define(
          id, IsElementwise(in.op) ? EmitElementwise(id, operands) : target_.Emit(in, operands));
  }
}

bool Emitter::IsWideMask(ValueId id) const {
  const Instruction& in = kernel_.code[id];
  return shape_.wide_masks && in.type == Type::kBool && !in.uniform;
}

Packet Emitter::Get(ValueId id) {
  const Definition& definition = definitions_[id];
  if (definition.widened.empty() || definition.block == builder_.GetInsertBlock()) {
    return definition.packet;
  }
  Packet mask;
  for (Value* part : definition.widened) mask.push_back(builder_.CreateIsNeg(part));
  return mask;
}

void Emitter::Define(ValueId id, Packet packet) {
  Definition& definition = definitions_[id];
  definition = {.packet = std::move(packet), .block = builder_.GetInsertBlock()};
  if (!IsWideMask(id) || kernel_.code[id].op == Op::kVariable) return;
  for (Value* part : definition.packet) {
    definition.widened.push_back(builder_.CreateSExt(part, CellType(id)));
  }
}

llvm::Type* Emitter::CellType(ValueId id) {
  const Instruction& in = kernel_.code[id];
  return builder_.TypeOf(IsWideMask(id) ? Type::kInt32 : in.type, in.uniform ? 1 : shape_.lanes);
}

Packet Emitter::NewCells(ValueId id) {
  Packet cells;
  for (uint32_t i = 0; i < PartCount(id); ++i) cells.push_back(builder_.Local(CellType(id)));
  return cells;
}

Packet Emitter::ReadCells(ValueId id, const Packet& cells) {
  Packet value;
  for (Value* cell : cells) {
    Value* part = builder_.CreateAlignedLoad(CellType(id), cell, llvm::Align(1));
    value.push_back(IsWideMask(id) ? builder_.CreateIsNeg(part) : part);
  }
  return value;
}

void Emitter::WriteCells(ValueId id, const Packet& cells, const Packet& value) {
  for (size_t i = 0; i < cells.size(); ++i) {
    Value* part = IsWideMask(id) ? builder_.CreateSExt(value[i], CellType(id)) : value[i];
    // LLVM spends quadratic time on reordering a run of stores, unless they are volatile.
    builder_.CreateAlignedStore(part, cells[i], llvm::Align(1),
                                !llvm::isa<llvm::AllocaInst>(cells[i]));
  }
}

Packet Emitter::EmitElementwise(ValueId id, const Operands& operands) {
  const Instruction& in = kernel_.code[id];
  const size_t arity = Info(in.op).arity;
  const Type type = kernel_.code[in.operands[arity - 1]].type;
  Packet result;
  for (uint32_t part = 0; part < PartCount(id); ++part) {
    llvm::SmallVector<Value*, 3> values;
    for (size_t i = 0; i < arity; ++i) values.push_back(Part(operands[i], part));
    result.push_back(EmitPrimitive(builder_, in.op, type, in.type, values));
  }
  return result;
}

void Emitter::EmitControl(Op op, const Packet& condition) {
  const auto continue_if = [&](Value* holds, Odds odds) {
    llvm::BasicBlock* next = builder_.NewBlock("body");
    builder_.Branch(holds, next, regions_.back().end, odds);
    builder_.SetInsertPoint(next);
  };
  switch (op) {
    case Op::kIf:
      regions_.push_back({.end = builder_.NewBlock("end_if")});
      continue_if(condition[0], Odds::kEven);
      break;
    case Op::kRepeat:
      regions_.push_back({builder_.NewBlock("repeat"), builder_.NewBlock("end_repeat")});
      builder_.CreateBr(regions_.back().head);
      builder_.SetInsertPoint(regions_.back().head);
      break;
    case Op::kBreakUnless:
      continue_if(condition[0], Odds::kEven);
      if (Value* interrupted = target_.Interrupted()) {
        continue_if(builder_.CreateNot(interrupted), Odds::kLikely);
      }
      break;
    default: {
      const Region region = regions_.back();
      regions_.pop_back();
      builder_.CreateBr(op == Op::kEndRepeat ? region.head : region.end);
      region.end->moveAfter(builder_.GetInsertBlock());
      builder_.SetInsertPoint(region.end);
    }
  }
}

}  // namespace tracejit::codegen
