#include "backends/llvm/emitter.h"

#include <algorithm>
#include <utility>

#include "backends/llvm/arithmetic.h"
#include "backends/llvm/reserve.h"
#include "llvm/IR/PatternMatch.h"

namespace tracejit::codegen {

Value* SignsOf(Builder& builder, Value* mask) {
  namespace pattern = llvm::PatternMatch;
  llvm::Type* type = builder.TypeOf(Type::kInt32, Builder::LanesOf(mask));
  Value* signs = nullptr;
  const bool tests_signs = pattern::match(
      mask,
      pattern::m_SpecificICmp(llvm::CmpInst::ICMP_SLT, pattern::m_Value(signs), pattern::m_Zero()));
  return tests_signs && signs->getType() == type ? signs : builder.CreateSExt(mask, type);
}

Emitter::Emitter(const Kernel& kernel, PacketShape shape, Builder& builder, Target& target,
                 llvm::ArrayRef<Callee> callees)
    : kernel_(kernel),
      shape_(shape),
      builder_(builder),
      target_(target),
      callees_(callees),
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
    case Op::kSplat: return Define(id, Packet(shape_.parts, EmitSplat(id, operands[0][0])));
    case Op::kVariable: return Define(id, NewCells(id));
    case Op::kGet: return Define(id, ReadCells(in.operands[0], operands[0]));
    case Op::kSet: return WriteCells(in.operands[0], operands[0], operands[1]);
    case Op::kParameter: return Define(id, EmitParameter(id));
    case Op::kReturn: return Send(id, operands[0], target_.register_limits().results);
    case Op::kPass:
      if (!CalleeOf(CallOf(in.imm)).parameters[PositionOf(in.imm)]) return;
      return Send(id, operands[0], target_.register_limits().parameters);
    case Op::kCall: return EmitCall(in.imm);
    case Op::kResult: return Define(id, EmitResult(id));
    default:
      if (Has(in.op, kControls)) return EmitControl(in, operands[0]);
      return Define(
          id, IsElementwise(in.op) ? EmitElementwise(id, operands) : target_.Emit(in, operands));
  }
}

bool Emitter::IsWideMask(Port kind) const {
  return shape_.wide_masks && kind.type == Type::kBool && !kind.uniform;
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
  if (!IsWideMask(KindOf(id)) || kernel_.code[id].op == Op::kVariable) return;
  for (Value* part : definition.packet) {
    definition.widened.push_back(SignsOf(builder_, part));
  }
}

llvm::Type* Emitter::CellType(Port kind) {
  return builder_.TypeOf(IsWideMask(kind) ? Type::kInt32 : kind.type,
                         kind.uniform ? 1 : shape_.lanes);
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
    value.push_back(IsWideMask(KindOf(id)) ? builder_.CreateIsNeg(part) : part);
  }
  return value;
}

void Emitter::WriteCells(ValueId id, const Packet& cells, const Packet& value) {
  for (size_t i = 0; i < cells.size(); ++i) {
    Value* part = IsWideMask(KindOf(id)) ? SignsOf(builder_, value[i]) : value[i];
    builder_.CreateAlignedStore(part, cells[i], llvm::Align(1));
  }
}

Value* Emitter::EmitSplat(ValueId id, Value* scalar) {
  if (!IsWideMask(KindOf(id))) return builder_.Splat(scalar, shape_.lanes);
  return builder_.CreateIsNeg(builder_.Splat(SignsOf(builder_, scalar), shape_.lanes));
}

Packet Emitter::EmitElementwise(ValueId id, const Operands& operands) {
  const Instruction& in = kernel_.code[id];
  const size_t arity = Info(in.op).arity;
  const Type type = kernel_.code[in.operands[arity - 1]].type;
  const bool combines_signs = IsWideMask(KindOf(id)) && (in.op == Op::kAnd || in.op == Op::kOr ||
                                                         in.op == Op::kXor || in.op == Op::kNot);
  Packet result;
  for (uint32_t part = 0; part < PartCount(id); ++part) {
    llvm::SmallVector<Value*, 3> values;
    for (size_t i = 0; i < arity; ++i) values.push_back(Part(operands[i], part));
    if (!combines_signs) {
      result.push_back(EmitPrimitive(builder_, in.op, type, in.type, values));
      continue;
    }
    for (Value*& value : values) value = SignsOf(builder_, value);
    result.push_back(
        builder_.CreateIsNeg(EmitPrimitive(builder_, in.op, Type::kInt32, Type::kInt32, values)));
  }
  return result;
}

void Emitter::EmitControl(const Instruction& in, const Packet& condition) {
  const Op op = in.op;
  const auto continue_if = [&](Value* holds, Odds odds) {
    llvm::BasicBlock* next = builder_.NewBlock("body");
    builder_.Branch(holds, next, open_.back().end, odds);
    builder_.SetInsertPoint(next);
  };
  switch (op) {
    case Op::kIf:
      open_.push_back({.end = builder_.NewBlock("end_if")});
      continue_if(condition[0], in.mode == kRare ? Odds::kUnlikely : Odds::kEven);
      break;
    case Op::kRepeat:
      open_.push_back({builder_.NewBlock("repeat"), builder_.NewBlock("end_repeat")});
      builder_.CreateBr(open_.back().head);
      builder_.SetInsertPoint(open_.back().head);
      break;
    case Op::kBreakUnless:
      continue_if(condition[0], Odds::kEven);
      if (Value* interrupted = target_.Interrupted()) {
        continue_if(builder_.CreateNot(interrupted), Odds::kLikely);
      }
      break;
    default: {
      const OpenBlock block = open_.back();
      open_.pop_back();
      builder_.CreateBr(op == Op::kEndRepeat ? block.head : block.end);
      block.end->moveAfter(builder_.GetInsertBlock());
      builder_.SetInsertPoint(block.end);
    }
  }
}

// What fits in a word travels as an integer of 32 bits or more. The calling conventions widen masks
// and narrow types in slow ways, and return some floats in x87 registers, which change NaNs.
llvm::Type* Emitter::PassedType(Port kind) {
  llvm::Type* cell = CellType(kind);
  const auto bits = static_cast<unsigned>(cell->getPrimitiveSizeInBits());
  return bits <= 64 ? builder_.getIntNTy(std::max(bits, 32U)) : cell;
}

Value* Emitter::ToPassed(Port kind, Value* part) {
  if (IsWideMask(kind)) part = SignsOf(builder_, part);
  if (PassedType(kind)->isVectorTy()) return part;
  llvm::Type* word = builder_.getIntNTy(CellType(kind)->getPrimitiveSizeInBits());
  return builder_.CreateZExt(builder_.CreateBitCast(part, word), PassedType(kind));
}

Value* Emitter::FromPassed(Port kind, Value* passed) {
  if (!PassedType(kind)->isVectorTy()) {
    llvm::Type* word = builder_.getIntNTy(CellType(kind)->getPrimitiveSizeInBits());
    passed = builder_.CreateBitCast(builder_.CreateTrunc(passed, word), CellType(kind));
  }
  return IsWideMask(kind) ? builder_.CreateIsNeg(passed) : passed;
}

const Callee& Emitter::DeclareFunction(llvm::ArrayRef<llvm::Type*> context) {
  self_.parameters.resize(kernel_.parameters.size());
  for (const Instruction& in : kernel_.code) {
    for (const ValueId operand : in.operands) {
      if (operand == kNoValue || kernel_.code[operand].op != Op::kParameter) continue;
      self_.parameters[kernel_.code[operand].imm] = 0;
    }
  }
  llvm::SmallVector<llvm::Type*> parameters;
  for (size_t i = 0; i < kernel_.parameters.size(); ++i) {
    if (!self_.parameters[i]) continue;
    self_.parameters[i] = parameters.size();
    parameters.append(PartCount(kernel_.parameters[i]), PassedType(kernel_.parameters[i]));
  }
  llvm::SmallVector<llvm::Type*> results;
  for (const Port port : kernel_.results) {
    self_.results.push_back(results.size());
    results.append(PartCount(port), PassedType(port));
  }
  parameters.truncate(std::min(parameters.size(), target_.register_limits().parameters));
  results.truncate(std::min(results.size(), target_.register_limits().results));
  parameters.insert(parameters.begin(), context.begin(), context.end());
  context_size_ = context.size();
  self_.code =
      builder_.Declare("f" + llvm::Twine(callees_.size()),
                       results.empty() ? builder_.getVoidTy()
                                       : llvm::StructType::get(builder_.getContext(), results),
                       parameters);
  self_.code->addFnAttr(llvm::Attribute::NoInline);
  return self_;
}

void Emitter::EndFunction() {
  Value* all = outgoing_.empty() ? nullptr : llvm::PoisonValue::get(self_.code->getReturnType());
  for (unsigned i = 0; i < outgoing_.size(); ++i)
    all = builder_.CreateInsertValue(all, outgoing_[i], i);
  builder_.CreateRet(all);
}

void Emitter::Send(ValueId id, const Packet& value, size_t limit) {
  for (Value* part : value) {
    Value* passed = ToPassed(KindOf(id), part);
    if (outgoing_.size() < limit) {
      outgoing_.push_back(passed);
    } else {
      builder_.CreateAlignedStore(passed, target_.PortCell(outgoing_cells_++), llvm::Align(1),
                                  /*isVolatile=*/true);
    }
  }
}

Packet Emitter::Receive(ValueId id, uint32_t first, size_t limit,
                        llvm::function_ref<Value*(uint32_t)> in_register) {
  Packet value;
  for (uint32_t i = first; i < first + PartCount(id); ++i) {
    Value* passed = i < limit
                        ? in_register(i)
                        : builder_.CreateAlignedLoad(PassedType(KindOf(id)),
                                                     target_.PortCell(i - limit), llvm::Align(1));
    value.push_back(FromPassed(KindOf(id), passed));
  }
  return value;
}

void Emitter::EmitCall(uint32_t call) {
  Packet arguments = target_.CallContext(call);
  arguments.append(outgoing_);
  outgoing_.clear();
  outgoing_cells_ = 0;
  last_call_ = builder_.CreateCall(CalleeOf(call).code, arguments);
}

Packet Emitter::EmitParameter(ValueId id) {
  const std::optional<uint32_t> first = self_.parameters[kernel_.code[id].imm];
  if (!first) return {};
  return Receive(id, *first, target_.register_limits().parameters,
                 [&](uint32_t i) { return self_.code->getArg(context_size_ + i); });
}

Packet Emitter::EmitResult(ValueId id) {
  const uint64_t port = kernel_.code[id].imm;
  return Receive(id, CalleeOf(CallOf(port)).results[PositionOf(port)],
                 target_.register_limits().results,
                 [&](uint32_t i) { return builder_.CreateExtractValue(last_call_, i); });
}

}  // namespace tracejit::codegen
