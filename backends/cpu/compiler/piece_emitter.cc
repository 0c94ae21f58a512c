#include "backends/cpu/compiler/piece_emitter.h"

#include "backends/cpu/compiler/blocks.h"

namespace tracejit::cpu {

using codegen::Packet;
using llvm::Value;

PieceEmitter::PieceEmitter(const HostModule& module, const Kernel& body,
                           const BodyLayout& body_layout, HostTarget& target,
                           codegen::Emitter& emitter)
    : kernel_(body),
      layout_(module.layout),
      body_layout_(body_layout),
      b_(module.builder),
      target_(target),
      emitter_(emitter) {}

void PieceEmitter::Emit(const Piece& piece, llvm::Function* function) {
  piece_ = piece;
  loop_variables_ = FindLoopVariables();
  frame_ = function->getArg(2);
  b_.Define(function);
  target_.BeginFunction(/*streaming=*/nullptr);
  if (layout_.group_packets == 1 || piece.begin < kernel_.body_start) {
    EmitPacket(b_.getInt32(0));
  } else {
    b_.ForEachBit(function->getArg(3), [this](Value* number) { EmitPacket(number); });
  }
  b_.CreateRetVoid();
}

std::set<ValueId> PieceEmitter::FindLoopVariables() const {
  std::set<ValueId> variables;
  int depth = 0;
  for (ValueId id = piece_.begin; id < piece_.end; ++id) {
    const Instruction& in = kernel_.code[id];
    depth += LoopStep(in.op);
    if (depth > 0 && in.op == Op::kSet && HasSlot(in.operands[0])) variables.insert(in.operands[0]);
  }
  return variables;
}

void PieceEmitter::EmitPacket(Value* number) {
  number_ = b_.CreateZExt(number, b_.getInt64Ty());
  Value* lane = b_.CreateMul(number_, b_.getInt64(layout_.packet()));
  Value* start = target_.is_function() ? nullptr : b_.CreateAdd(b_.function()->getArg(1), lane);
  target_.set_packet({.start = start, .frame = frame_, .lane_in_group = lane});

  for (ValueId id = 0; piece_.begin == piece_.end && id < kernel_.code.size(); ++id) {
    const Instruction& in = kernel_.code[id];
    if (in.op == Op::kParameter && HasSlot(id)) Write(SlotOf(id), Read(PortCells(in.imm, in)));
  }
  for (const ValueId variable : loop_variables_) {
    emitter_.Define(variable, emitter_.NewCells(variable));
    emitter_.WriteCells(variable, emitter_.Get(variable), Read(SlotOf(variable)));
  }
  for (ValueId id = piece_.begin; id < piece_.end; ++id) EmitInstruction(id);
  for (const ValueId variable : loop_variables_) {
    Write(SlotOf(variable), emitter_.ReadCells(variable, emitter_.Get(variable)));
  }
}

bool PieceEmitter::IsCutCall(uint64_t port) const {
  return layout_.functions[kernel_.calls[CallOf(port)].function].is_cut();
}

void PieceEmitter::EmitInstruction(ValueId id) {
  const Instruction& in = kernel_.code[id];
  if (in.op == Op::kParameter || (in.op == Op::kVariable && HasSlot(id))) return;
  for (const ValueId operand : in.operands) {
    // The reciprocal of a divisor is computed where that is loaded.
    Import(operand, /*early=*/in.op == Op::kDiv || in.op == Op::kMod);
  }
  const ValueId first = in.operands[0];
  const bool uses_slot = (in.op == Op::kGet || in.op == Op::kSet) && HasSlot(first) &&
                         !loop_variables_.contains(first);
  if (uses_slot && in.op == Op::kGet) {
    emitter_.Define(id, Read(SlotOf(first)));
  } else if (uses_slot) {
    Write(SlotOf(first), emitter_.Get(in.operands[1]));
  } else if (in.op == Op::kReturn || (in.op == Op::kPass && IsCutCall(in.imm))) {
    Write(PortCells(PositionOf(in.imm), in), emitter_.Get(first));
  } else if (in.op == Op::kResult && IsCutCall(in.imm)) {
    emitter_.Define(id, Read(PortCells(PositionOf(in.imm), in)));
  } else {
    emitter_.Emit(id);
  }
  Export(id);
}

// Reading a slot at each use costs no more than reloading a spilled register would.
void PieceEmitter::Import(ValueId operand, bool early) {
  if (operand == kNoValue) return;
  const Instruction& in = kernel_.code[operand];
  if (in.op == Op::kVariable || !IsImported(kernel_, piece_, operand)) return;
  if (in.op == Op::kLiteral || in.op == Op::kSplat) {
    Import(in.operands[0], early);
    return emitter_.Emit(operand);
  }
  const auto read = [&] { return Read(SlotOf(operand)); };
  if (early && in.uniform && operand < kernel_.body_start && piece_.begin >= kernel_.body_start) {
    return emitter_.Define(operand, {target_.AtEntry(frame_, operand, [&] { return read()[0]; })});
  }
  emitter_.Define(operand, read());
}

void PieceEmitter::Export(ValueId id) {
  if (!HasSlot(id)) return;
  const Instruction& in = kernel_.code[id];
  if (in.op != Op::kAny || body_layout_.regroupings.empty()) {
    return Write(SlotOf(id), emitter_.Get(id));
  }
  // The mask's bits, as RegroupTable::masks asks.
  Value* bits = b_.getInt32(0);
  uint32_t lane = 0;
  for (Value* part : emitter_.Get(in.operands[0])) {
    bits = b_.CreateOr(b_.CreateShl(b_.CreateZExt(b_.MaskBits(part), b_.getInt32Ty()), lane), bits);
    lane += layout_.lanes;
  }
  b_.CreateStore(bits, SlotOf(id).address, /*isVolatile=*/true);
}

PieceEmitter::Cells PieceEmitter::SlotOf(ValueId source) {
  const ValueId home = body_layout_.handovers.homes[source];
  const Instruction& in = kernel_.code[home];
  const size_t offset = body_layout_.slots[home];
  if (home < kernel_.body_start) return {target_.FrameAddress(offset), {in.type, in.uniform}};
  const size_t stride = CellSize(in.type) * (in.uniform ? 1 : layout_.packet());
  Value* cells = b_.CreatePtrAdd(frame_, b_.CreateMul(number_, b_.getInt64(stride)));
  return {b_.CreatePtrAdd(cells, b_.getInt64(offset)), {in.type, in.uniform}};
}

// Whatever their type, a packet's cells are in one place, so that no packet overwrites another's.
PieceEmitter::Cells PieceEmitter::PortCells(uint32_t position, const Instruction& in) {
  Value* row = target_.FrameAddress(layout_.group_ports + position * layout_.group_port_bytes());
  return {b_.CreatePtrAdd(row, b_.CreateMul(number_, b_.getInt64(layout_.packet() * sizeof(Bits)))),
          {in.type, in.uniform}};
}

Packet PieceEmitter::Read(const Cells& cells) {
  const auto [type, uniform] = cells.kind;
  const uint32_t lanes = uniform ? 1 : layout_.lanes;
  Packet value;
  for (uint32_t part = 0; part < (uniform ? 1 : layout_.parts); ++part) {
    Value* address = b_.CreatePtrAdd(cells.address, b_.getInt64(CellSize(type) * lanes * part));
    Value* loaded = b_.CreateAlignedLoad(
        b_.TypeOf(type == Type::kBool ? Type::kInt32 : type, lanes), address, llvm::Align(1));
    if (type == Type::kBool)
      loaded = lanes == 1 ? b_.CreateIsNotNull(loaded) : b_.CreateIsNeg(loaded);
    value.push_back(loaded);
  }
  return value;
}

void PieceEmitter::Write(const Cells& cells, const Packet& value) {
  const auto [type, uniform] = cells.kind;
  const uint32_t lanes = uniform ? 1 : layout_.lanes;
  for (size_t part = 0; part < value.size(); ++part) {
    Value* address = b_.CreatePtrAdd(cells.address, b_.getInt64(CellSize(type) * lanes * part));
    Value* stored = value[part];
    if (type == Type::kBool) {
      stored = lanes == 1 ? b_.CreateZExt(stored, b_.getInt32Ty()) : codegen::SignsOf(b_, stored);
    }
    // LLVM spends quadratic time on reordering a run of stores, unless they are volatile.
    b_.CreateAlignedStore(stored, address, llvm::Align(1), /*isVolatile=*/true);
  }
}

}  // namespace tracejit::cpu
