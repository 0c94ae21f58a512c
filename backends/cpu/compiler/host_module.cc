#include "backends/cpu/compiler/host_module.h"

#include <algorithm>
#include <map>
#include <vector>

#include "backends/cpu/compiler/host_target.h"
#include "backends/llvm/builder.h"
#include "backends/llvm/emitter.h"
#include "ir/kernel/slot_table.h"

namespace tracejit::cpu {
namespace {

using codegen::Packet;
using llvm::Value;

// Emits a kernel's own code, or one of its functions.
class BodyEmitter {
 public:
  BodyEmitter(const HostModule& module, const Kernel& body, const BodyLayout& body_layout)
      : kernel_(body),
        layout_(module.layout),
        body_layout_(body_layout),
        b_(module.builder),
        target_(module, body, body_layout),
        emitter_(body,
                 {.lanes = layout_.lanes,
                  .parts = layout_.parts,
                  .wide_masks = layout_.options.instructions != InstructionSet::kAvx512},
                 b_, target_, module.callees) {}

  codegen::Callee EmitFunction() {
    for (const Piece& piece : body_layout_.pieces) EmitPiece(piece);
    codegen::Callee callee = emitter_.BeginFunction({b_.getPtrTy(), b_.getPtrTy()});
    target_.BeginFunction(/*streaming=*/nullptr);
    for (ValueId id = 0; id < kernel_.code.size(); ++id) {
      if (kernel_.code[id].op != Op::kParameter) continue;
      emitter_.Emit(id);
      if (!body_layout_.slots.empty()) Export(id);
    }
    EmitRange(0, kernel_.code.size(), callee.code->getArg(1));
    emitter_.EndFunction();
    return callee;
  }

  void EmitEntry() {
    for (const Piece& piece : body_layout_.pieces) EmitPiece(piece);
    llvm::Function* entry =
        b_.BeginFunction(kEntryName, b_.getVoidTy(), {b_.getPtrTy(), b_.getInt32Ty()});
    entry->setLinkage(llvm::Function::ExternalLinkage);
    Value* streaming = layout_.can_stream ? b_.CreateIsNotNull(entry->getArg(1)) : nullptr;
    target_.BeginFunction(streaming);
    const auto lane_field = [&](size_t offset) {
      return b_.CreateZExt(target_.Field(offset, b_.getInt32Ty()), b_.getInt64Ty());
    };
    Value* begin = lane_field(offsetof(KernelCall, begin));
    Value* end = lane_field(offsetof(KernelCall, end));
    target_.ResetReports();
    EmitRange(0, kernel_.body_start, begin);
    EmitChunks(begin, end);
    target_.PublishReports();
    if (streaming != nullptr) {
      // Non-temporal stores are not ordered by whatever publishes the result.
      b_.If(streaming, codegen::Odds::kUnlikely,
            [&] { b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent); });
    }
    b_.CreateRetVoid();
  }

 private:
  void EmitChunks(Value* begin, Value* end) {
    const auto reductions = static_cast<uint64_t>(
        std::ranges::count(kernel_.buffers, BufferUse::Access::kReduce, &BufferUse::access));
    if (reductions == 0) return EmitPackets(begin, end);
    const uint32_t chunk = ChunkLanes(kernel_);
    b_.For(begin, end, chunk, [&](Value* start) {
      target_.ResetAccumulators();
      EmitPackets(start, b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, end,
                                                  b_.CreateAdd(start, b_.getInt64(chunk))));
      Value* number = b_.CreateUDiv(b_.CreateSub(start, begin), b_.getInt64(chunk));
      target_.WritePartials(b_.ElementAddress(
          Type::kUInt64, target_.Field(offsetof(KernelCall, partials), b_.getPtrTy()),
          b_.CreateMul(number, b_.getInt64(reductions))));
    });
  }

  void EmitPackets(Value* begin, Value* end) {
    b_.For(begin, end, layout_.packet(),
           [&](Value* start) { EmitRange(kernel_.body_start, kernel_.code.size(), start); });
  }

  // Outside of the pieces. `place` is the packet's first lane, or for a function its row of slots.
  void EmitRange(ValueId begin, ValueId end, Value* place) {
    if (!target_.is_function()) target_.set_packet_start(place);
    for (ValueId id = begin; id < end;) {
      if (next_piece_ < pieces_.size() && body_layout_.pieces[next_piece_].begin == id) {
        b_.CreateCall(pieces_[next_piece_], {b_.function()->getArg(0), place});
        id = body_layout_.pieces[next_piece_++].end;
        continue;
      }
      if (!pieces_.empty()) ImportOperands(id, Piece{});
      if (kernel_.code[id].op != Op::kParameter) emitter_.Emit(id);
      ++id;
    }
  }

  void EmitPiece(const Piece& piece) {
    llvm::Type* place = b_.getPtrTy();
    if (!target_.is_function()) place = b_.getInt64Ty();
    pieces_.push_back(b_.BeginFunction("piece", b_.getVoidTy(), {b_.getPtrTy(), place}));
    target_.BeginFunction(/*streaming=*/nullptr);
    if (!target_.is_function()) target_.set_packet_start(pieces_.back()->getArg(1));

    // Shared variables get local cells, so that loops keep them in registers.
    std::map<ValueId, bool> is_set;
    for (ValueId id = piece.begin; id < piece.end; ++id) {
      const Instruction& in = kernel_.code[id];
      if ((in.op == Op::kGet || in.op == Op::kSet) && HasSlot(in.operands[0])) {
        is_set[in.operands[0]] |= in.op == Op::kSet;
      }
    }
    for (const auto& [variable, set] : is_set) {
      emitter_.Define(variable, emitter_.NewCells(variable));
      Copy(variable, SlotCells(variable), emitter_.Get(variable));
    }
    for (ValueId id = piece.begin; id < piece.end; ++id) {
      const Op op = kernel_.code[id].op;
      if (op == Op::kParameter || (op == Op::kVariable && HasSlot(id))) continue;
      ImportOperands(id, piece);
      emitter_.Emit(id);
      Export(id);
    }
    for (const auto& [variable, set] : is_set) {
      if (set) Copy(variable, emitter_.Get(variable), SlotCells(variable));
    }
    b_.CreateRetVoid();
  }

  // Reading a slot at each use costs no more than reloading a spilled register would.
  void ImportOperands(ValueId id, const Piece& piece) {
    for (const ValueId operand : kernel_.code[id].operands) {
      if (!IsImported(kernel_, piece, operand) || kernel_.code[operand].op == Op::kVariable)
        continue;
      emitter_.Define(operand, emitter_.ReadCells(operand, SlotCells(operand)));
    }
  }

  void Export(ValueId id) {
    if (HasSlot(id)) emitter_.WriteCells(id, SlotCells(id), emitter_.Get(id));
  }

  bool HasSlot(ValueId id) const { return body_layout_.slots[id] != kNoSlot; }

  Packet SlotCells(ValueId id) {
    const size_t cell_bytes = (emitter_.CellType(id)->getPrimitiveSizeInBits() + 7) / 8;
    Packet cells;
    for (uint32_t part = 0; part < emitter_.PartCount(id); ++part) {
      cells.push_back(target_.FrameAddress(body_layout_.slots[id] + part * cell_bytes));
    }
    return cells;
  }

  void Copy(ValueId variable, const Packet& from, const Packet& to) {
    emitter_.WriteCells(variable, to, emitter_.ReadCells(variable, from));
  }

  const Kernel& kernel_;
  const CodeLayout& layout_;
  const BodyLayout& body_layout_;
  codegen::Builder& b_;
  HostTarget target_;
  codegen::Emitter emitter_;
  std::vector<llvm::Function*> pieces_;
  size_t next_piece_ = 0;
};

}  // namespace

void EmitHostModule(const Kernel& kernel, const CodeLayout& layout, llvm::Module& module) {
  codegen::Builder builder(module);
  HostModule host = {.kernel = kernel, .layout = layout, .builder = builder};
  if (std::ranges::any_of(kernel.functions, NeedsRow)) {
    host.slot_table = MakeSlotTable(kernel);
    host.slot_table_address = builder.ConstantTable(host.slot_table);
  }
  for (size_t i = 0; i < kernel.functions.size(); ++i) {
    host.callees.push_back(
        BodyEmitter(host, kernel.functions[i], layout.functions[i]).EmitFunction());
  }
  BodyEmitter(host, kernel, layout.body).EmitEntry();
}

}  // namespace tracejit::cpu
