#include "backends/cpu/compiler/host_target.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "backends/cpu/kernel_call.h"
#include "backends/llvm/arithmetic.h"
#include "backends/probe.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/kernel/slot_table.h"

namespace tracejit::cpu {
namespace {

using codegen::Builder;
using codegen::Odds;
using codegen::Packet;
using llvm::Value;

// Beyond this many, addresses would not stay in registers, and are read where they are used.
constexpr size_t kMostBuffersInRegisters = 12;

ReduceOp ReduceOpOf(const Instruction& in) { return static_cast<ReduceOp>(in.mode & ~kStructured); }

}  // namespace

HostTarget::HostTarget(const HostModule& module, const Kernel& body, const BodyLayout& body_layout)
    : module_(module),
      kernel_(body),
      layout_(module.layout),
      body_layout_(body_layout),
      b_(module.builder),
      memory_(layout_, b_),
      runs_(body, body_layout.runs, layout_, b_, memory_),
      accumulators_(body.buffers.size()) {}

void HostTarget::BeginFunction(Value* streaming) {
  streaming_ = streaming;
  loaded_.clear();
  llvm::BasicBlock* start = b_.NewBlock("start");
  entry_end_ = b_.CreateBr(start);
  b_.SetInsertPoint(start);
}

Value* HostTarget::AtEntry(Value* base, size_t position, llvm::function_ref<Value*()> load) {
  Value*& value = loaded_[{base, position}];
  if (value == nullptr) {
    const Builder::InsertPointGuard guard(b_);
    b_.SetInsertPoint(entry_end_);
    value = load();
  }
  return value;
}

Value* HostTarget::Field(size_t offset, llvm::Type* type) {
  Value* call = b_.function()->getArg(0);
  return AtEntry(call, offset,
                 [&] { return b_.CreateLoad(type, b_.CreatePtrAdd(call, b_.getInt64(offset))); });
}

Value* HostTarget::Column(uint32_t column) {
  if (!is_function()) return b_.getInt32(module_.slot_table[column]);
  return memory_.Load(
      Type::kUInt32, 1,
      b_.ElementAddress(Type::kUInt32, b_.function()->getArg(1), b_.getInt32(column)));
}

Value* HostTarget::TableEntry(size_t field, uint32_t slot, llvm::Type* type) {
  Value* table = Field(field, b_.getPtrTy());
  const auto load = [&] {
    Value* position =
        b_.CreateZExt(is_function() ? Column(slot) : b_.getInt32(slot), b_.getInt64Ty());
    Value* size = b_.getInt64(type->isPointerTy() ? sizeof(void*) : 1);
    return b_.CreateLoad(type, b_.CreatePtrAdd(table, b_.CreateMul(position, size)));
  };
  return kernel_.buffers.size() <= kMostBuffersInRegisters ? AtEntry(table, slot, load) : load();
}

Packet HostTarget::CallContext(uint32_t call) {
  Value* row = llvm::PoisonValue::get(b_.getPtrTy());
  if (NeedsRow(module_.kernel.functions[kernel_.calls[call].function])) {
    row = b_.ElementAddress(Type::kUInt32, module_.slot_table_address,
                            Column(CallColumn(kernel_, call)));
  }
  return {b_.function()->getArg(0), row};
}

// As many vectors as the calling convention has registers for. With more, LLVM would keep them all
// alive until the call, and take long to allocate registers.
codegen::RegisterLimits HostTarget::register_limits() const {
  return {.parameters = 8, .results = 4};
}

Value* HostTarget::PortCell(size_t position) {
  return FrameAddress(position * layout_.port_cell_bytes());
}

Value* HostTarget::FrameAddress(size_t offset) {
  return b_.CreatePtrAdd(Field(offsetof(KernelCall, scratch), b_.getPtrTy()), b_.getInt64(offset));
}

Value* HostTarget::LaneAddress(size_t field, const Instruction& in, uint32_t part) {
  Value* packet =
      b_.ElementAddress(in.type, TableEntry(field, in.imm, b_.getPtrTy()), packet_.start);
  return b_.ElementAddress(in.type, packet, b_.getInt32(part * layout_.lanes));
}

Value* HostTarget::LaneIndices(uint32_t part) {
  Value* first = b_.Splat(b_.CreateTrunc(packet_.start, b_.getInt32Ty()), layout_.lanes);
  return b_.CreateAdd(first, b_.Iota(layout_.lanes, part * layout_.lanes));
}

IndexedAccess HostTarget::BufferAccess(const Instruction& in, Value* index, Value* mask) {
  IndexedAccess access = {.type = Builder::Stored(in.type),
                          .base = TableEntry(offsetof(KernelCall, buffers), in.imm, b_.getPtrTy()),
                          .index = index,
                          .mask = memory_.Lasting(mask),
                          .structured = (in.mode & kStructured) != 0,
                          .is_outlined = layout_.compact};
  if (in.op == Op::kGather) return access;
  access.shared =
      kernel_.scalar
          ? b_.getFalse()
          : b_.CreateIsNotNull(TableEntry(offsetof(KernelCall, shared), in.imm, b_.getInt8Ty()));
  if (in.op == Op::kScatter && ReduceOpOf(in) != ReduceOp::kNone) {
    access.sink = TableEntry(offsetof(KernelCall, sinks), in.imm, b_.getPtrTy());
  }
  if (in.op == Op::kScatter && TermSampler::Watches(ReduceOpOf(in), in.type)) {
    access.sampler = TableEntry(offsetof(KernelCall, samplers), in.imm, b_.getPtrTy());
  }
  return access;
}

Value* HostTarget::Interrupted() {
  llvm::LoadInst* flag =
      b_.CreateLoad(b_.getInt8Ty(), Field(offsetof(KernelCall, interrupt), b_.getPtrTy()));
  flag->setAtomic(llvm::AtomicOrdering::Monotonic);
  return b_.CreateIsNotNull(flag);
}

Packet HostTarget::Emit(const Instruction& in, const codegen::Operands& operands) {
  switch (in.op) {
    case Op::kAny: return {EmitAcrossLanes(ReduceOp::kOr, Type::kBool, operands[0])};
    case Op::kLaneMax: return {EmitAcrossLanes(ReduceOp::kMax, in.type, operands[0])};
    case Op::kStore: EmitStore(in, operands[0]); return {};
    case Op::kExternal: EmitExternal(in, operands[0][0]); return {};
    case Op::kVectorIn:
    case Op::kVectorOut:
    case Op::kMatVec:
    case Op::kOuterAdd: return EmitProduct(in, operands);
    case Op::kMark: EmitMark(in.imm, operands[0]); return {};
    default: break;
  }
  const auto id = static_cast<ValueId>(&in - kernel_.code.data());
  if (runs_.Contains(id)) {
    return runs_.Emit(
        id, operands, [&](Value* index, Value* mask) { return BufferAccess(in, index, mask); },
        [&](uint32_t part) -> VectorPlace {
          Value* start = b_.CreateTrunc(packet_.start, b_.getInt32Ty());
          return {b_.CreateAdd(start, b_.getInt32(part * layout_.lanes)),
                  Field(offsetof(KernelCall, end), b_.getInt32Ty()), packet_.is_interior};
        });
  }
  size_t parts = in.uniform ? 1 : layout_.parts;
  for (const Packet& operand : operands) parts = std::max(parts, operand.size());
  Packet result;
  for (uint32_t part = 0; part < parts; ++part) {
    PartOperands values = {};
    for (size_t i = 0; i < values.size(); ++i) {
      if (!operands[i].empty()) values[i] = codegen::Part(operands[i], part);
    }
    if (Value* value = EmitPart(in, values, part)) result.push_back(value);
  }
  return result;
}

Value* HostTarget::EmitAcrossLanes(ReduceOp op, Type type, const Packet& packet) {
  if (type == Type::kBool && layout_.wide_masks() && packet.size() > 1) {
    Packet signs;
    for (Value* part : packet) signs.push_back(codegen::SignsOf(b_, part));
    return b_.Any(b_.CreateIsNeg(b_.CreateOr(signs)));
  }
  Value* all = packet[0];
  for (Value* part : llvm::drop_begin(packet)) all = codegen::EmitCombine(b_, op, type, all, part);
  return type == Type::kBool ? b_.Any(all) : codegen::EmitHorizontal(b_, op, type, all);
}

void HostTarget::EmitStore(const Instruction& in, const Packet& value) {
  const auto store = [&](bool streaming) -> Value* {
    for (uint32_t part = 0; part < layout_.parts; ++part) {
      Value* stored = b_.ToStored(in.type, b_.Splat(codegen::Part(value, part), layout_.lanes));
      llvm::StoreInst* write =
          memory_.Store(stored, LaneAddress(offsetof(KernelCall, buffers), in, part));
      if (!streaming) continue;
      write->setAlignment(llvm::Align(std::min<size_t>(SizeOf(in.type) * layout_.lanes, 64)));
      write->setMetadata(
          llvm::LLVMContext::MD_nontemporal,
          llvm::MDNode::get(b_.getContext(), llvm::ConstantAsMetadata::get(b_.getInt32(1))));
    }
    return nullptr;
  };
  b_.IfElse(
      streaming_ != nullptr && SizeOf(in.type) >= 4 ? streaming_ : b_.getFalse(), Odds::kEven,
      [&] { return store(true); }, [&] { return store(false); });
}

Value* HostTarget::EmitPart(const Instruction& in, const PartOperands& operands, uint32_t part) {
  const Type stored = Builder::Stored(in.type);
  const auto to_stored = [&](Value* v) { return v != nullptr ? b_.ToStored(in.type, v) : v; };
  const auto [first, second, third, fourth] = operands;
  switch (in.op) {
    case Op::kArgument: {
      Value* table = Field(offsetof(KernelCall, arguments), b_.getPtrTy());
      Value* address = b_.ElementAddress(Type::kUInt64, table, b_.getInt64(in.imm));
      return b_.FromStored(in.type, memory_.Load(stored, 1, address));
    }
    case Op::kLane: return LaneIndices(part);
    case Op::kValid:
      return b_.CreateICmpULT(
          LaneIndices(part),
          b_.Splat(Field(offsetof(KernelCall, end), b_.getInt32Ty()), layout_.lanes));
    case Op::kLoad: {
      Value* address = in.uniform ? TableEntry(offsetof(KernelCall, buffers), in.imm, b_.getPtrTy())
                                  : LaneAddress(offsetof(KernelCall, lane_buffers), in, part);
      return b_.FromStored(in.type, memory_.Load(stored, in.uniform ? 1 : layout_.lanes, address));
    }
    case Op::kGather:
      return b_.FromStored(in.type, memory_.Gather(BufferAccess(in, first, second)));
    case Op::kScatter:
      memory_.Scatter(BufferAccess(in, second, third), ReduceOpOf(in), to_stored(first));
      return nullptr;
    case Op::kAtomic: {
      Value* value = to_stored(first);
      Value* expected = to_stored(fourth);
      return b_.FromStored(
          in.type, memory_.Atomic(BufferAccess(in, second, third), static_cast<AtomicOp>(in.mode),
                                  value, expected));
    }
    case Op::kReduce: EmitReduce(in, to_stored(first), part); return nullptr;
    case Op::kReport: EmitReport(in, operands); return nullptr;
    case Op::kScratchLoad:
      return b_.FromStored(in.type, EmitScratch(in, nullptr, first, second, part));
    case Op::kScratchStore: return EmitScratch(in, to_stored(first), second, third, part);
    default: FailInternal("no CPU code for ", Name(in.op));
  }
}

Value* HostTarget::ScratchAddress(const Instruction& in, uint32_t part) {
  const Type type = Builder::Stored(in.type);
  const size_t offset = body_layout_.scratch_arrays[in.imm] + SizeOf(type) * part * layout_.lanes;
  if (packet_.frame == nullptr) return FrameAddress(offset);
  return b_.CreatePtrAdd(b_.ElementAddress(type, packet_.frame, packet_.lane_in_group),
                         b_.getInt64(offset));
}

// Calls ExternalTarget::run.
void HostTarget::EmitExternal(const Instruction& in, Value* address) {
  llvm::Type* pointer = b_.getPtrTy();
  llvm::Type* word = b_.getInt32Ty();
  Value* target = b_.CreateIntToPtr(address, pointer);
  b_.CreateCall(llvm::FunctionType::get(b_.getVoidTy(), {pointer, pointer, word, word}, false),
                b_.CreateLoad(pointer, target),
                {target, ScratchAddress(in, 0), b_.getInt32(body_layout_.scratch_row),
                 b_.getInt32(layout_.packet())});
}

// Stores `value`, or loads if it is null.
Value* HostTarget::EmitScratch(const Instruction& in, Value* value, Value* index, Value* mask,
                               uint32_t part) {
  const Type type = Builder::Stored(in.type);
  const uint32_t lanes = layout_.lanes;
  Value* base = ScratchAddress(in, part);
  const auto in_row = [&](Value* row) -> Value* {
    Value* address =
        b_.ElementAddress(type, base, b_.CreateMul(row, b_.getInt32(body_layout_.scratch_row)));
    if (value == nullptr) {
      Value* loaded = memory_.Load(type, lanes, address);
      return mask == nullptr ? loaded : b_.CreateSelect(mask, loaded, b_.Literal(type, 0, lanes));
    }
    memory_.Store(
        mask == nullptr ? value : b_.CreateSelect(mask, value, memory_.Load(type, lanes, address)),
        address);
    return nullptr;
  };
  if (Builder::LanesOf(index) == 1) return in_row(index);

  Value* active = mask != nullptr ? mask : b_.Literal(Type::kBool, 1, lanes);
  const auto anywhere = [&]() -> Value* {
    Value* rows = b_.CreateMul(index, b_.Literal(Type::kUInt32, body_layout_.scratch_row, lanes));
    const IndexedAccess access = {
        .type = type,
        .base = base,
        .index = b_.CreateAdd(rows, b_.Iota(lanes)),
        .mask = active,
        .shared = b_.getFalse(),
        .is_outlined = layout_.compact,
        .pattern = {b_.getInt32(IndexPattern::kAnywhere), b_.getInt32(0)}};
    if (value == nullptr) return memory_.Gather(access);
    memory_.Scatter(access, ReduceOp::kNone, value);
    return nullptr;
  };
  // The lanes that are still in a loop are usually at the same step of it.
  Value* row =
      codegen::EmitHorizontal(b_, ReduceOp::kMax, Type::kUInt32,
                              b_.CreateSelect(active, index, b_.Literal(Type::kUInt32, 0, lanes)));
  Value* differs = b_.Any(b_.CreateAnd(active, b_.CreateICmpNE(index, b_.Splat(row, lanes))));
  return b_.IfElse(differs, Odds::kEven, anywhere, [&] { return in_row(row); });
}

void HostTarget::EmitReport(const Instruction& in, const PartOperands& operands) {
  Value* index = operands[0];
  Value* mask = operands[1];
  if (!is_function()) {
    return memory_.Report(FrameAddress(layout_.reports + in.imm * layout_.report_bytes()), index,
                          mask);
  }
  b_.If(b_.Any(mask), Odds::kUnlikely, [&] {
    Value* faults = Field(offsetof(KernelCall, faults), b_.getPtrTy());
    memory_.ReportWithSize(
        b_.ElementAddress(Type::kUInt64, faults, Column(SiteColumn(kernel_, in.imm))), index, mask,
        operands[2]);
  });
}

void HostTarget::EmitMark(uint64_t section, const Packet& mask) {
  Value* words = Field(offsetof(KernelCall, marks), b_.getPtrTy());
  const auto word = [&](size_t i) {
    return b_.ElementAddress(Type::kUInt64, words, b_.getInt64(i));
  };
  // Volatile, or LLVM would keep only the last of several marks.
  b_.CreateAlignedStore(b_.getInt64(section), word(Probe::kSectionWord), llvm::Align(8),
                        /*isVolatile=*/true);
  if (mask.empty()) return;
  const auto add = [&](size_t i, Value* count) {
    memory_.Store(b_.CreateAdd(memory_.Load(Type::kUInt64, 1, word(i)), count), word(i));
  };
  Value* active = b_.getInt64(0);
  for (Value* part : mask) {
    Value* bits = b_.CreateZExt(b_.MaskBits(part), b_.getInt64Ty());
    active = b_.CreateAdd(active, b_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, bits));
  }
  add(Probe::LanesWord(section), b_.getInt64(mask.size() * Builder::LanesOf(mask[0])));
  add(Probe::ActiveWord(section), active);
}

void HostTarget::ResetReports() {
  b_.CreateMemSet(FrameAddress(layout_.reports), b_.getInt8(0xff),
                  kernel_.site_count * layout_.report_bytes(), llvm::Align(4));
}

void HostTarget::PublishReports() {
  if (kernel_.site_count == 0) return;
  Value* faults = Field(offsetof(KernelCall, faults), b_.getPtrTy());
  b_.For(b_.getInt64(0), b_.getInt64(kernel_.site_count), 1, [&](Value* site) {
    Value* offset = b_.CreateMul(site, b_.getInt64(layout_.report_bytes()));
    memory_.PublishReport(b_.CreatePtrAdd(FrameAddress(layout_.reports), offset),
                          b_.ElementAddress(Type::kUInt64, faults, site));
  });
}

uint32_t HostTarget::accumulator_count() const { return kernel_.scalar ? 1 : kAccumulators; }

void HostTarget::ResetAccumulators() {
  for (size_t slot = 0; slot < kernel_.buffers.size(); ++slot) {
    const BufferUse& use = kernel_.buffers[slot];
    if (use.access != BufferUse::Access::kReduce) continue;
    const Type type = Builder::Stored(use.type);
    const Bits identity = Identity(use.op, use.type);
    if (layout_.accumulators[slot] != kNoSlot) {
      memory_.Store(b_.Literal(type, identity, accumulator_count() * layout_.accumulator_sets()),
                    FrameAddress(layout_.accumulators[slot]));
      continue;
    }
    for (uint32_t lane = 0; lane < accumulator_count(); lane += layout_.lanes) {
      accumulators_[slot].push_back(b_.Local(b_.TypeOf(type, layout_.lanes)));
      memory_.Store(b_.Literal(type, identity, layout_.lanes), accumulators_[slot].back());
    }
  }
}

Value* HostTarget::AccumulatorsOf(size_t slot, Value* lane) {
  Value* first = FrameAddress(layout_.accumulators[slot]);
  if (layout_.accumulator_sets() == 1) return first;
  Value* set = b_.CreateAnd(b_.CreateUDiv(lane, b_.getInt64(layout_.chunk_lanes)),
                            layout_.accumulator_sets() - 1);
  return b_.ElementAddress(kernel_.buffers[slot].type, first,
                           b_.CreateMul(set, b_.getInt64(kAccumulators)));
}

void HostTarget::EmitReduce(const Instruction& in, Value* value, uint32_t part) {
  const Type type = Builder::Stored(in.type);
  Value* address = nullptr;
  if (const Packet& cells = accumulators_[in.imm]; !cells.empty()) {
    address = cells[part % cells.size()];
  } else {
    Value* lane = b_.getInt64(uint64_t{part} * layout_.lanes);
    if (layout_.packet() < kAccumulators) lane = b_.CreateAdd(packet_.start, lane);
    address = b_.ElementAddress(type, AccumulatorsOf(in.imm, packet_.start),
                                b_.CreateAnd(lane, kAccumulators - 1));
  }
  Value* running = memory_.Load(type, layout_.lanes, address);
  value = b_.Splat(value, layout_.lanes);
  memory_.Store(codegen::EmitCombine(b_, ReduceOpOf(in), type, running, value), address);
}

void HostTarget::WritePartials(Value* lane, Value* partials) {
  uint32_t position = 0;
  for (size_t slot = 0; slot < kernel_.buffers.size(); ++slot) {
    const BufferUse& use = kernel_.buffers[slot];
    if (use.access != BufferUse::Access::kReduce) continue;
    const Type type = Builder::Stored(use.type);
    const auto write = [&](Value* vector, Value* target) -> Value* {
      Value* partial = b_.CreateBitCast(codegen::EmitHorizontal(b_, use.op, type, vector),
                                        b_.TypeOf(UnsignedLike(type)));
      memory_.Store(b_.CreateZExt(partial, b_.getInt64Ty()), target);
      return nullptr;
    };
    Value* target = b_.ElementAddress(Type::kUInt64, partials, b_.getInt32(position++));
    if (const Packet& cells = accumulators_[slot]; !cells.empty()) {
      Value* vector = memory_.Load(type, layout_.lanes, cells[0]);
      if (cells.size() == 2) {
        vector = codegen::EmitCombine(b_, use.op, type, vector,
                                      memory_.Load(type, layout_.lanes, cells[1]));
      }
      write(vector, target);
    } else {
      b_.CallHelper(absl::StrCat("partial", static_cast<int>(use.op), ".", Name(type)), nullptr,
                    {AccumulatorsOf(slot, lane), target}, [&](llvm::ArrayRef<Value*> p) {
                      return write(memory_.Load(type, accumulator_count(), p[0]), p[1]);
                    });
    }
  }
}

}  // namespace tracejit::cpu
