#include "backends/cpu/compiler/host_module.h"

#include <algorithm>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/compiler/blocks.h"
#include "backends/cpu/compiler/group_emitter.h"
#include "backends/cpu/compiler/host_target.h"
#include "backends/cpu/compiler/interior_emitter.h"
#include "backends/cpu/compiler/piece_emitter.h"
#include "backends/llvm/builder.h"
#include "backends/llvm/emitter.h"
#include "ir/kernel/slot_table.h"

namespace tracejit::cpu {
namespace {

using llvm::Value;

// Deals functions to the shards as they come, so that every shard arrives at the same answer.
class Dealer {
 public:
  Dealer(Shard shard, const CodeLayout& layout)
      : shard_(shard), optimized_depth_(layout.optimized_depth), sizes_(shard.count) {}

  // Whether this shard is to define `function`, which has the instructions of `range`.
  bool Takes(llvm::Function* function, const Kernel& body, const Piece& range,
             uint32_t loop_depth) {
    std::span<size_t> sizes = sizes_;
    if (shard_.optimized != 0 && shard_.optimized != shard_.count) {
      sizes = loop_depth >= optimized_depth_ ? sizes.first(shard_.optimized)
                                             : sizes.subspan(shard_.optimized);
    }
    const auto emptiest = std::ranges::min_element(sizes);
    *emptiest += kFunctionSize;
    for (ValueId id = range.begin; id < range.end; ++id) *emptiest += CodeSize(body.code[id]);
    if (sizes_.size() > 1) function->setLinkage(llvm::Function::ExternalLinkage);
    return &*emptiest == &sizes_[shard_.number];
  }

 private:
  static constexpr size_t kFunctionSize = 30;

  Shard shard_;
  uint32_t optimized_depth_;
  std::vector<size_t> sizes_;
};

// Emits a kernel's own code, or one of its functions.
class BodyEmitter {
 public:
  BodyEmitter(const HostModule& module, const Kernel& body, const BodyLayout& body_layout,
              Dealer& dealer)
      : module_(module),
        kernel_(body),
        layout_(module.layout),
        body_layout_(body_layout),
        dealer_(dealer),
        b_(module.builder),
        target_(module, body, body_layout),
        emitter_(
            body,
            {.lanes = layout_.lanes, .parts = layout_.parts, .wide_masks = layout_.wide_masks()},
            b_, target_, module.callees) {}

  codegen::Callee EmitFunction() {
    if (body_layout_.is_cut()) return {.code = EmitCutFunction()};
    codegen::Callee callee = emitter_.DeclareFunction({b_.getPtrTy(), b_.getPtrTy()});
    if (!dealer_.Takes(callee.code, kernel_, Whole(), Deepest())) return callee;
    b_.Define(callee.code);
    target_.BeginFunction(/*streaming=*/nullptr);
    for (const bool parameters : {true, false}) {
      for (ValueId id = 0; id < kernel_.code.size(); ++id) {
        if ((kernel_.code[id].op == Op::kParameter) == parameters) emitter_.Emit(id);
      }
    }
    emitter_.EndFunction();
    return callee;
  }

  void EmitEntry() {
    EmitPieces(kEntryName, b_.getInt64Ty());
    llvm::Function* entry =
        b_.Declare(kEntryName, b_.getVoidTy(), {b_.getPtrTy(), b_.getInt32Ty()});
    entry->setLinkage(llvm::Function::ExternalLinkage);
    if (!dealer_.Takes(entry, kernel_, body_layout_.is_cut() ? Piece{} : Whole(), Deepest()))
      return;
    b_.Define(entry);
    Value* streaming = layout_.can_stream ? b_.CreateIsNotNull(entry->getArg(1)) : nullptr;
    target_.BeginFunction(streaming);
    const auto lane_field = [&](size_t offset) {
      return b_.CreateZExt(target_.Field(offset, b_.getInt32Ty()), b_.getInt64Ty());
    };
    Value* begin = lane_field(offsetof(KernelCall, begin));
    Value* end = lane_field(offsetof(KernelCall, end));
    target_.ResetReports();
    EmitRange({0, kernel_.body_start}, begin, b_.getInt32(1));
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
  uint32_t Deepest() const { return std::ranges::max(body_layout_.loop_depths); }
  Piece Whole() const { return {0, static_cast<ValueId>(kernel_.code.size())}; }

  void EmitPieces(const std::string& name, llvm::Type* place) {
    PieceEmitter piece_emitter(module_, kernel_, body_layout_, target_, emitter_);
    for (const Piece& piece : body_layout_.pieces) {
      pieces_.push_back(b_.Declare(absl::StrCat(name, ".piece", pieces_.size()), b_.getVoidTy(),
                                   {b_.getPtrTy(), place, b_.getPtrTy(), b_.getInt32Ty()}));
      if (dealer_.Takes(pieces_.back(), kernel_, piece,
                        body_layout_.loop_depths[pieces_.size() - 1])) {
        piece_emitter.Emit(piece, pieces_.back());
      }
    }
  }

  llvm::Function* EmitCutFunction() {
    const std::string name = absl::StrCat("f", module_.callees.size());
    EmitPieces(name, b_.getPtrTy());
    llvm::Function* function =
        b_.Declare(name, b_.getVoidTy(), {b_.getPtrTy(), b_.getPtrTy(), b_.getInt32Ty()});
    if (!dealer_.Takes(function, kernel_, {}, Deepest())) return function;
    b_.Define(function);
    target_.BeginFunction(/*streaming=*/nullptr);
    EmitRange(Whole(), function->getArg(1), function->getArg(2));
    b_.CreateRetVoid();
    return function;
  }

  void EmitChunks(Value* begin, Value* end) {
    const auto reductions = static_cast<uint64_t>(
        std::ranges::count(kernel_.buffers, BufferUse::Access::kReduce, &BufferUse::access));
    if (reductions == 0) return EmitGroups(begin, end);
    const uint32_t chunk = layout_.chunk_lanes;
    const auto write_partials = [&](Value* start) {
      Value* number = b_.CreateUDiv(b_.CreateSub(start, begin), b_.getInt64(chunk));
      target_.WritePartials(
          start, b_.ElementAddress(Type::kUInt64,
                                   target_.Field(offsetof(KernelCall, partials), b_.getPtrTy()),
                                   b_.CreateMul(number, b_.getInt64(reductions))));
    };
    const uint32_t step = chunk * layout_.accumulator_sets();
    b_.For(begin, end, step, [&](Value* start) {
      Value* stop = b_.UnsignedMin(end, b_.CreateAdd(start, b_.getInt64(step)));
      target_.ResetAccumulators();
      EmitGroups(start, stop);
      step == chunk ? write_partials(start) : b_.For(start, stop, chunk, write_partials);
    });
  }

  void EmitGroups(Value* begin, Value* end) {
    if (layout_.interior)
      return EmitWithInterior(module_, *layout_.interior, target_, emitter_, begin, end);
    b_.For(begin, end, layout_.group(), [&](Value* start) {
      Value* packets = b_.getInt32(1);
      if (layout_.group_packets > 1) {
        Value* lanes = b_.UnsignedMin(b_.CreateSub(end, start), b_.getInt64(layout_.group()));
        Value* count = b_.CreateUDiv(b_.CreateAdd(lanes, b_.getInt64(layout_.packet() - 1)),
                                     b_.getInt64(layout_.packet()));
        packets = b_.CreateTrunc(b_.CreateSub(b_.CreateShl(b_.getInt64(1), count), b_.getInt64(1)),
                                 b_.getInt32Ty());
      }
      EmitRange({kernel_.body_start, Whole().end}, start, packets);
    });
  }

  // `place` is the group's first lane, or for a function its row of slots.
  void EmitRange(const Piece& range, Value* place, Value* packets) {
    if (body_layout_.is_cut()) {
      return EmitGroupCode(module_, kernel_, body_layout_, target_, pieces_, range, place, packets);
    }
    target_.set_packet({.start = place});
    for (ValueId id = range.begin; id < range.end; ++id) emitter_.Emit(id);
  }

  const HostModule& module_;
  const Kernel& kernel_;
  const CodeLayout& layout_;
  const BodyLayout& body_layout_;
  Dealer& dealer_;
  codegen::Builder& b_;
  HostTarget target_;
  codegen::Emitter emitter_;
  std::vector<llvm::Function*> pieces_;
};

}  // namespace

void EmitHostModule(const Kernel& kernel, const CodeLayout& layout, Shard shard,
                    llvm::Module& module) {
  codegen::Builder builder(module);
  HostModule host = {.kernel = kernel, .layout = layout, .builder = builder};
  if (std::ranges::any_of(kernel.functions, NeedsRow)) {
    host.slot_table = MakeSlotTable(kernel);
    host.slot_table_address = builder.ConstantTable(host.slot_table);
  }
  Dealer dealer(shard, layout);
  for (size_t i = 0; i < kernel.functions.size(); ++i) {
    host.callees.push_back(
        BodyEmitter(host, kernel.functions[i], layout.functions[i], dealer).EmitFunction());
  }
  BodyEmitter(host, kernel, layout.body, dealer).EmitEntry();
}

}  // namespace tracejit::cpu
