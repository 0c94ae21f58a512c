#include "backends/cpu/compiler/interior_emitter.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "backends/llvm/builder.h"

namespace tracejit::cpu {
namespace {

using codegen::Odds;
using llvm::Value;
using Span = RowAccess::Span;

class InteriorEmitter {
 public:
  InteriorEmitter(const HostModule& module, const Interior& interior, HostTarget& target,
                  codegen::Emitter& emitter, Value* begin, Value* end)
      : kernel_(module.kernel),
        layout_(module.layout),
        interior_(interior),
        b_(module.builder),
        target_(target),
        emitter_(emitter),
        packet_(layout_.packet()),
        begin_(begin),
        end_(end),
        next_(b_.Local(b_.getInt64Ty())) {}

  // Takes turns between a run of packets in the interior, which may be empty, and any one packet.
  void Emit() {
    b_.CreateStore(begin_, next_);
    llvm::BasicBlock* loop = b_.NewBlock("runs");
    llvm::BasicBlock* after = b_.NewBlock("end_runs");
    b_.CreateBr(loop);
    b_.SetInsertPoint(loop);
    interior_.columns ? EmitRows(*interior_.columns) : EmitRun();
    ContinueIf(b_.CreateICmpULT(Next(), end_), after);
    Value* start = b_.CreateAnd(Next(), ~(packet_ - 1));
    target_.set_packet({.start = start});
    for (ValueId id = kernel_.body_start; id < kernel_.code.size(); ++id) emitter_.Emit(id);
    b_.CreateStore(Plus(start, packet_), next_);
    b_.CreateCondBr(b_.CreateICmpULT(Next(), end_), loop, after);
    after->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(after);
  }

 private:
  Value* Next() { return b_.CreateLoad(b_.getInt64Ty(), next_); }
  Value* Plus(Value* x, uint64_t term) { return b_.CreateAdd(x, b_.getInt64(term)); }

  void ContinueIf(Value* holds, llvm::BasicBlock* otherwise) {
    llvm::BasicBlock* next = b_.NewBlock("next");
    b_.CreateCondBr(holds, next, otherwise);
    b_.SetInsertPoint(next);
  }

  // Where the lanes end that are valid and in all spans, from `start` on.
  Value* EndOfRun(Value* start) {
    Value* lanes = b_.CreateSub(end_, start);
    for (const auto [row, first, extent] : interior_.spans) {
      Value* left =
          b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, b_.getInt32(extent),
                                   b_.CreateSub(b_.PlaceInRow(start, row), b_.getInt32(first)));
      lanes = b_.UnsignedMin(lanes, b_.CreateZExt(left, b_.getInt64Ty()));
    }
    return b_.CreateAdd(start, lanes);
  }

  void EmitRun() {
    Value* start = Next();
    Value* stop = b_.CreateAnd(EndOfRun(start), ~(packet_ - 1));
    b_.If(b_.CreateICmpNE(stop, start), Odds::kEven,
          [&] { b_.For(start, stop, packet_, [&](Value* lane) { EmitPacket(lane); }); });
    b_.CreateStore(stop, next_);
  }

  // The first row and the last may be parts. No packet reaches beyond the run.
  void EmitRows(const Span& columns) {
    const uint64_t row = columns.row;
    Value* start = Next();
    Value* limit = EndOfRun(start);
    llvm::AllocaInst* row_cell = b_.Local(b_.getInt64Ty());
    Value* first_row =
        b_.CreateSub(start, b_.CreateZExt(b_.PlaceInRow(start, row), b_.getInt64Ty()));
    b_.CreateStore(first_row, row_cell);
    llvm::BasicBlock* loop = b_.NewBlock("row");
    llvm::BasicBlock* after = b_.NewBlock("end_rows");
    // Two packets before the end of a row, they start to overlap with earlier lanes.
    Value* overlapped = Plus(first_row, row - std::min(row, 2 * packet_));
    Value* may_overlap =
        b_.CreateAnd(b_.CreateICmpUGE(overlapped, begin_),
                     b_.CreateICmpUGT(EndOfRun(b_.UnsignedMin(overlapped, start)), start));
    ContinueIf(may_overlap, after);
    b_.CreateBr(loop);
    b_.SetInsertPoint(loop);

    Value* row_start = b_.CreateLoad(b_.getInt64Ty(), row_cell);
    ContinueIf(b_.CreateICmpULE(Plus(Next(), packet_), limit), after);
    b_.If(b_.CreateICmpEQ(Next(), row_start), Odds::kLikely, [&] {
      EmitPacket(row_start, 0);
      b_.CreateStore(Plus(row_start, packet_), next_);
    });
    Value* last = Plus(row_start, row - packet_);
    if (columns.extent >= packet_) {
      ContinueIf(b_.CreateICmpUGE(Next(), Plus(row_start, columns.begin)), after);
      EmitMiddle(Plus(row_start, columns.begin + columns.extent - packet_), last, limit);
    }
    // A row of one packet is done, or else was not begun at its start.
    ContinueIf(b_.CreateAnd(b_.CreateICmpUGE(Next(), row > packet_ ? last : Plus(last, packet_)),
                            b_.CreateICmpULE(Plus(last, packet_), limit)),
               after);
    if (row > packet_) EmitPacket(last, row - packet_);
    b_.CreateStore(Plus(row_start, row), next_);
    b_.CreateStore(Plus(row_start, row), row_cell);
    b_.CreateBr(loop);
    after->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(after);
  }

  // Covers the lanes before `last`, with packets that start at `latest` or before.
  void EmitMiddle(Value* latest, Value* last, Value* limit) {
    Value* stop = b_.UnsignedMin(last, Plus(limit, 1 - packet_));
    b_.If(b_.CreateICmpULT(Next(), stop), Odds::kLikely, [&] {
      b_.For(Next(), stop, packet_, [&](Value* lane) {
        Value* start = b_.UnsignedMin(lane, latest);
        EmitPacket(start);
        b_.CreateStore(Plus(start, packet_), next_);
      });
    });
  }

  codegen::Packet MaskAt(const Span& mask, uint64_t column) {
    codegen::Packet parts;
    for (uint32_t part = 0; part < layout_.parts; ++part) {
      llvm::SmallVector<llvm::Constant*, 16> lanes;
      for (uint32_t lane = 0; lane < layout_.lanes; ++lane)
        lanes.push_back(b_.getInt1(column++ - mask.begin < mask.extent));
      parts.push_back(llvm::ConstantVector::get(lanes));
    }
    return parts;
  }

  // `column` is the position of a packet at an end of its row.
  void EmitPacket(Value* start, std::optional<uint64_t> column = std::nullopt) {
    target_.set_packet({.start = start, .is_interior = true});
    for (ValueId id = kernel_.body_start; id < kernel_.code.size(); ++id) {
      const auto span = interior_.column_masks.find(id);
      const auto mask = interior_.masks.find(id);
      if (column && span != interior_.column_masks.end()) {
        emitter_.Define(id, MaskAt(span->second, *column));
      } else if (mask != interior_.masks.end()) {
        Value* value = b_.Literal(Type::kBool, mask->second ? 1 : 0, layout_.lanes);
        emitter_.Define(id, codegen::Packet(layout_.parts, value));
      } else {
        emitter_.Emit(id);
      }
    }
  }

  const Kernel& kernel_;
  const CodeLayout& layout_;
  const Interior& interior_;
  codegen::Builder& b_;
  HostTarget& target_;
  codegen::Emitter& emitter_;
  const uint64_t packet_;
  Value* const begin_;
  Value* const end_;
  llvm::AllocaInst* const next_;  // All lanes before it have run.
};

}  // namespace

void EmitWithInterior(const HostModule& module, const Interior& interior, HostTarget& target,
                      codegen::Emitter& emitter, Value* begin, Value* end) {
  InteriorEmitter(module, interior, target, emitter, begin, end).Emit();
}

}  // namespace tracejit::cpu
