#include "backends/cpu/compiler/group_emitter.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <vector>

#include "backends/cpu/compiler/frame.h"
#include "backends/cpu/regroup.h"

namespace tracejit::cpu {
namespace {

using codegen::Odds;
using llvm::Value;

class GroupEmitter {
 public:
  GroupEmitter(const HostModule& module, const Kernel& body, const BodyLayout& body_layout,
               HostTarget& target)
      : module_(module),
        kernel_(body),
        layout_(module.layout),
        body_layout_(body_layout),
        b_(module.builder),
        target_(target) {
    for (const Regrouping& block : body_layout.regroupings) regroupings_[block.begin] = &block;
  }

  void Emit(llvm::ArrayRef<llvm::Function*> pieces, const Piece& range, Value* place,
            Value* packets) {
    packets_ = b_.Local(b_.getInt32Ty());
    frame_ = b_.Local(b_.getPtrTy());
    b_.CreateStore(packets, packets_);
    b_.CreateStore(target_.FrameAddress(0), frame_);
    auto piece = std::ranges::lower_bound(body_layout_.pieces, range.begin, {}, &Piece::begin);
    for (ValueId id = range.begin; id < range.end;) {
      if (piece == body_layout_.pieces.end() || piece->begin != id) {
        EmitInstruction(id++);
        continue;
      }
      b_.CreateCall(pieces[piece - body_layout_.pieces.begin()],
                    {b_.function()->getArg(0), place, Frame(), Packets()});
      id = piece++->end;
    }
  }

 private:
  struct OpenBlock {
    llvm::BasicBlock* head = nullptr;  // Of a loop.
    llvm::BasicBlock* end = nullptr;
    // What held before it.
    Value* packets = nullptr;
    Value* frame = nullptr;
    // If it regroups.
    Value* table = nullptr;
    Value* state = nullptr;
  };

  Value* Packets() { return b_.CreateLoad(b_.getInt32Ty(), packets_); }
  Value* Frame() { return b_.CreateLoad(b_.getPtrTy(), frame_); }
  Value* Member(const OpenBlock& block, size_t offset) {
    return b_.CreatePtrAdd(block.state, b_.getInt64(offset));
  }

  void EmitInstruction(ValueId id) {
    const Instruction& in = kernel_.code[id];
    switch (in.op) {
      case Op::kCall: {
        codegen::Packet arguments = target_.CallContext(in.imm);
        arguments.push_back(Packets());
        b_.CreateCall(module_.callees[kernel_.calls[in.imm].function].code, arguments);
        return;
      }
      case Op::kIf: Open(id); return Test(in.operands[0]);
      case Op::kRepeat:
        Open(id);
        open_.back().head = b_.NewBlock("repeat");
        b_.CreateBr(open_.back().head);
        return b_.SetInsertPoint(open_.back().head);
      case Op::kBreakUnless:
        ContinueIf(b_.CreateNot(target_.Interrupted()), Odds::kLikely);
        return Test(in.operands[0]);
      default: return Close();
    }
  }

  void Open(ValueId id) {
    OpenBlock block = {.end = b_.NewBlock("end"), .packets = Packets(), .frame = Frame()};
    if (const auto found = regroupings_.find(id); found != regroupings_.end()) {
      const auto depth = static_cast<size_t>(
          std::ranges::count_if(open_, [](const OpenBlock& outer) { return outer.state; }));
      if (depth == states_.size()) {
        states_.push_back(b_.Local(
            llvm::ArrayType::get(b_.getInt64Ty(), sizeof(RegroupState) / sizeof(uint64_t))));
      }
      block.state = states_[depth];
      block.table =
          b_.ConstantTable(MakeRegroupTable(kernel_, body_layout_, layout_, *found->second));
      b_.CreateStore(block.frame, Member(block, offsetof(RegroupState, home)));
      b_.CreateStore(block.frame, Member(block, offsetof(RegroupState, frame)));
      b_.CreateStore(target_.FrameAddress((depth + 1) * layout_.spare_distance),
                     Member(block, offsetof(RegroupState, spare)));
    }
    open_.push_back(block);
  }

  void ContinueIf(Value* holds, Odds odds) {
    llvm::BasicBlock* next = b_.NewBlock("body");
    b_.Branch(holds, next, open_.back().end, odds);
    b_.SetInsertPoint(next);
  }

  // The set of all packets in which a uniform Bool holds, whether they are running or not.
  Value* PacketsWhere(ValueId condition) {
    const Instruction& in = kernel_.code[condition];
    if (in.op == Op::kLiteral) return b_.getInt32(in.imm != 0 ? ~0U : 0);
    const ValueId home = body_layout_.handovers.homes[condition];
    const size_t offset = body_layout_.slots[home];
    if (home < kernel_.body_start) {
      Value* cell = b_.CreateLoad(b_.getInt32Ty(), target_.FrameAddress(offset));
      return b_.CreateSExt(b_.CreateIsNotNull(cell), b_.getInt32Ty());
    }
    Value* cells =
        b_.CreateAlignedLoad(b_.TypeOf(Type::kUInt32, layout_.group_packets),
                             b_.CreatePtrAdd(Frame(), b_.getInt64(offset)), llvm::Align(4));
    return b_.CreateZExt(b_.MaskBits(b_.CreateIsNotNull(b_.CreateFreeze(cells))), b_.getInt32Ty());
  }

  Value* CallRuntime(const char* name, llvm::Type* result, llvm::ArrayRef<Value*> arguments) {
    llvm::SmallVector<llvm::Type*> types;
    for (Value* argument : arguments) types.push_back(argument->getType());
    llvm::CallInst* call =
        b_.CreateCall(b_.function()->getParent()->getOrInsertFunction(
                          name, llvm::FunctionType::get(result, types, /*isVarArg=*/false)),
                      arguments);
    call->setDoesNotThrow();
    return call;
  }

  void Test(ValueId condition) {
    Value* packets = b_.CreateAnd(Packets(), PacketsWhere(condition));
    ContinueIf(b_.CreateIsNotNull(packets), Odds::kEven);
    if (const OpenBlock& block = open_.back(); block.state != nullptr) {
      packets = CallRuntime(kRegroupName, b_.getInt32Ty(), {block.table, block.state, packets});
      b_.CreateStore(b_.CreateLoad(b_.getPtrTy(), Member(block, offsetof(RegroupState, frame))),
                     frame_);
    }
    b_.CreateStore(packets, packets_);
  }

  void Close() {
    const OpenBlock block = open_.back();
    open_.pop_back();
    b_.CreateBr(block.head != nullptr ? block.head : block.end);
    block.end->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(block.end);
    if (block.state != nullptr) {
      b_.If(b_.CreateICmpNE(Frame(), block.frame), Odds::kEven,
            [&] { CallRuntime(kRestoreName, b_.getVoidTy(), {block.table, block.state}); });
    }
    b_.CreateStore(block.packets, packets_);
    b_.CreateStore(block.frame, frame_);
  }

  const HostModule& module_;
  const Kernel& kernel_;
  const CodeLayout& layout_;
  const BodyLayout& body_layout_;
  codegen::Builder& b_;
  HostTarget& target_;
  std::map<ValueId, const Regrouping*> regroupings_;  // By their first instruction.

  // The variables with the set of running packets, and with the frame that has their lanes.
  Value* packets_ = nullptr;
  Value* frame_ = nullptr;
  std::vector<OpenBlock> open_;
  std::vector<Value*> states_;  // For each depth of blocks that regroup.
};

}  // namespace

void EmitGroupCode(const HostModule& module, const Kernel& body, const BodyLayout& body_layout,
                   HostTarget& target, llvm::ArrayRef<llvm::Function*> pieces, const Piece& range,
                   Value* place, Value* packets) {
  GroupEmitter(module, body, body_layout, target).Emit(pieces, range, place, packets);
}

}  // namespace tracejit::cpu
