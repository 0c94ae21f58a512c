#include "backends/cpu/interpreter/assemble.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cpu/interpreter/placement.h"
#include "backends/cpu/interpreter/program.h"
#include "backends/cpu/interpreter/scalar_handlers.h"
#include "backends/cpu/interpreter/vector_handlers.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu::interpreter {
namespace {

using Access = BufferUse::Access;
using Kind = Placement::Kind;

// A block shrinks to keep its registers in the first-level cache, though not so far that dispatch
// takes over. Past that, it shrinks only to keep all its memory in the second level.
constexpr size_t kFirstLevelBytes = size_t{24} << 10;
constexpr size_t kSecondLevelBytes = size_t{512} << 10;
constexpr uint32_t kEfficientBlock = 256;
// All lanes of a block wait for the one that loops longest.
constexpr uint32_t kDivergentBlock = 128;

constexpr size_t WholeLines(size_t bytes) {
  return (bytes + sizeof(CacheLine) - 1) / sizeof(CacheLine) * sizeof(CacheLine);
}

// Until the block has a size, a varying register's offset counts the bytes of one lane.
class Registers {
 public:
  // Never used before.
  Operand Fresh(size_t size, bool uniform) {
    size_t& end = uniform ? uniform_bytes_ : lane_bytes_;
    const Operand fresh = {.offset = static_cast<uint32_t>(end),
                           .stride = uniform ? 0 : static_cast<uint32_t>(size * kTile),
                           .base = uniform ? kUniformRegisters : kVaryingRegisters};
    end += uniform ? WholeLines(size * kTile) : size;
    return fresh;
  }

  // Prefers the one released last, which is still in the cache.
  Operand Acquire(size_t size, bool uniform) {
    std::vector<Operand>& free = FreeList(size, uniform);
    if (free.empty()) return Fresh(size, uniform);
    const Operand reused = free.back();
    free.pop_back();
    return reused;
  }

  void Release(size_t size, Operand used) { FreeList(size, used.is_uniform()).push_back(used); }

  size_t uniform_bytes() const { return uniform_bytes_; }
  size_t lane_bytes() const { return lane_bytes_; }

 private:
  // A result may share the register of an operand, so sizes must not mix.
  std::vector<Operand>& FreeList(size_t size, bool uniform) {
    return free_[uniform ? 1 : 0][size - 1];
  }

  std::array<std::array<std::vector<Operand>, sizeof(Bits)>, 2> free_;
  size_t uniform_bytes_ = 0;
  size_t lane_bytes_ = 0;
};

class Assembler {
 public:
  Assembler(const Kernel& kernel, InstructionSet instructions)
      : kernel_(kernel),
        handlers_(TableFor<VectorHandlers>(instructions)),
        places_(PlaceValues(kernel)),
        values_(kernel.code.size() + 1),
        buffers_(kernel.buffers.size()) {}

  Program Run() && {
    DeclareBuffers();
    program_.steps.reserve(kernel_.code.size() + 2);
    for (ValueId id = 0;; ++id) {
      if (id == kernel_.body_start) {
        program_.steps.push_back({.handler = &Stop});
        program_.body_start = program_.steps.size();
      }
      if (id == kernel_.code.size()) break;
      const bool may_overwrite_input = IsElementwise(kernel_.code[id].op);
      if (may_overwrite_input) ReleaseExpired(id);
      Locate(id);
      Emit(id);
      if (!may_overwrite_input) ReleaseExpired(id);
    }
    program_.steps.push_back({.handler = &Stop});
    LayOut();
    return std::move(program_);
  }

 private:
  struct Value {
    Operand where;
    // The values whose registers are free after this instruction form a list.
    ValueId first_expiring = kNoValue;
    ValueId next_expiring = kNoValue;
    bool has_register = false;
    bool diverges = false;  // It is uniform, but comes from a comparison of lanes.
  };

  struct BufferState {
    int32_t reduction = 0;
    bool accessed = false;
  };

  struct Block {
    size_t start = 0;
    size_t exit = 0;  // The step that jumps to its end.
  };

  void DeclareBuffers() {
    for (uint32_t slot = 0; slot < kernel_.buffers.size(); ++slot) {
      const BufferUse& use = kernel_.buffers[slot];
      if (use.access == Access::kReduce) {
        buffers_[slot].reduction = static_cast<int32_t>(program_.reduction_count++);
      } else if (use.access == Access::kLanes || use.access == Access::kStore) {
        program_.streams.push_back({.slot = slot,
                                    .element_size = static_cast<uint8_t>(SizeOf(use.type)),
                                    .is_input = use.access == Access::kLanes});
      }
    }
  }

  Operand InBuffer(uint32_t slot) const {
    return {.stride = static_cast<uint32_t>(SizeOf(kernel_.buffers[slot].type) * kTile),
            .base = kFirstBuffer + slot};
  }

  Operand Constant(Type type, Bits bits) {
    std::vector<CacheLine>& pool = program_.constants;
    const Operand constant = {.offset = static_cast<uint32_t>(pool.size() * sizeof(CacheLine))};
    for (size_t size = SizeOf(type); size < sizeof(Bits); size *= 2) bits |= bits << (8 * size);
    std::array<Bits, sizeof(CacheLine) / sizeof(Bits)> words;
    words.fill(bits);
    pool.resize(pool.size() + WholeLines(SizeOf(type) * kTile) / sizeof(CacheLine),
                std::bit_cast<CacheLine>(words));
    return constant;
  }

  Operand AllLanes() {
    if (!all_lanes_) all_lanes_ = Constant(Type::kBool, 1);
    return *all_lanes_;
  }

  // A variable may be asked for its register before its declaration is reached.
  Operand RegisterOf(ValueId id) {
    Value& value = values_[id];
    if (!std::exchange(value.has_register, true)) {
      value.where = registers_.Acquire(SizeOf(kernel_.code[id].type), kernel_.code[id].uniform);
      Value& last_user = values_[std::max(places_[id].last_use, id + 1)];
      value.next_expiring = std::exchange(last_user.first_expiring, id);
    }
    return value.where;
  }

  void ReleaseExpired(ValueId now) {
    for (ValueId id = values_[now].first_expiring; id != kNoValue; id = values_[id].next_expiring) {
      registers_.Release(SizeOf(kernel_.code[id].type), values_[id].where);
    }
  }

  void Locate(ValueId id) {
    const Instruction& instruction = kernel_.code[id];
    Operand& where = values_[id].where;
    switch (places_[id].kind) {
      case Kind::kRegister: where = RegisterOf(id); return;
      case Kind::kVariable: where = RegisterOf(places_[id].home); return;
      case Kind::kAlias: where = values_[instruction.operands[0]].where; return;
      case Kind::kOutput: where = InBuffer(places_[id].home); return;
      case Kind::kNone: break;
    }
    switch (instruction.op) {
      case Op::kLiteral: where = Constant(instruction.type, instruction.imm); return;
      case Op::kLoad: where = InBuffer(instruction.imm); return;
      case Op::kLane: where = Constant(instruction.type, 0); return;
      case Op::kValid:
        where = kernel_.scalar ? AllLanes() : Operand{.stride = kTile, .base = kValidLanes};
        return;
      default: return;
    }
  }

  void Emit(ValueId id) {
    const Instruction& instruction = kernel_.code[id];
    Step step = {.out = values_[id].where,
                 .imm = static_cast<int32_t>(instruction.imm),
                 .uniform = instruction.uniform,
                 .structured = (instruction.mode & kStructured) != 0};
    for (size_t i = 0; i < step.in.size() && instruction.operands[i] != kNoValue; ++i) {
      const Value& operand = values_[instruction.operands[i]];
      step.in[i] = operand.where;
      values_[id].diverges |= operand.diverges;
    }
    if (places_[id].kind == Kind::kAlias) return;
    step.handler =
        IsElementwise(instruction.op) ? PrimitiveHandler(instruction) : Complete(id, step);
    if (step.handler != nullptr) program_.steps.push_back(step);
    if (instruction.op == Op::kAtomic) {
      const ValueId expected = instruction.operands[3];
      program_.steps.push_back({.in = {expected == kNoValue ? step.out : values_[expected].where}});
    }
  }

  Handler PrimitiveHandler(const Instruction& instruction) const {
    const Op op = instruction.op;
    const Type type = kernel_.code[instruction.operands[op == Op::kSelect ? 1 : 0]].type;
    const VectorHandlers::ByType& row = op == Op::kCast
                                            ? handlers_.cast[static_cast<size_t>(instruction.type)]
                                            : handlers_.primitive[static_cast<size_t>(op)];
    return Require(row[static_cast<size_t>(type)], op, type);
  }

  static Handler Require(Handler handler, Op op, Type type) {
    if (handler == nullptr) FailInternal("cannot interpret ", Name(op), " on ", Name(type));
    return handler;
  }

  // Adjusts the step of an op that is not elementwise. Returns its handler, or null if it needs
  // none.
  Handler Complete(ValueId id, Step& step) {
    const Instruction& instruction = kernel_.code[id];
    const Op op = instruction.op;
    const Type type = instruction.type;
    const auto by_type = static_cast<size_t>(type);
    const int mode = instruction.mode & ~kStructured;
    switch (op) {
      case Op::kLiteral:
      case Op::kValid:
      case Op::kVariable: return nullptr;
      case Op::kArgument: return handlers_.argument[by_type];
      case Op::kLane: return kernel_.scalar ? nullptr : handlers_.lane;
      case Op::kLoad: return instruction.uniform ? handlers_.uniform_load[by_type] : nullptr;
      case Op::kAny:
      case Op::kLaneMax:
        step.uniform = step.in[0].is_uniform();
        values_[id].diverges |= !step.uniform;
        return op == Op::kAny ? handlers_.any : handlers_.lane_max[by_type];
      case Op::kSet:
        values_[instruction.operands[0]].diverges |= values_[id].diverges;
        step.out = std::exchange(step.in[0], step.in[1]);
        return step.out == step.in[0] ? nullptr : handlers_.copy[by_type];
      case Op::kStore:
        step.out = InBuffer(instruction.imm);
        step.uniform = kernel_.scalar;
        return step.out == step.in[0] ? nullptr : handlers_.copy[by_type];
      case Op::kGet: return handlers_.copy[by_type];
      case Op::kReduce:
        step.out = registers_.Fresh(SizeOf(type), /*uniform=*/true);
        step.imm = buffers_[instruction.imm].reduction;
        step.uniform = kernel_.scalar;
        return Require(handlers_.reduce[mode][by_type], op, type);
      case Op::kGather: NoteAccess(instruction); return GatherHandler(type);
      case Op::kScatter:
        NoteAccess(instruction);
        return Require(ScatterHandler(static_cast<ReduceOp>(mode), type), op, type);
      case Op::kAtomic:
        NoteAccess(instruction);
        return AtomicHandler(static_cast<AtomicOp>(mode), type);
      case Op::kReport:
        step.uniform = step.in[0].is_uniform() && step.in[1].is_uniform();
        return &Report;
      case Op::kScratchLoad:
      case Op::kScratchStore: return CompleteScratchAccess(instruction, step);
      default: return CompleteControlFlow(id, step);
    }
  }

  // A buffer with one access outside of all blocks is written in the order of lanes in any case.
  void NoteAccess(const Instruction& instruction) {
    const Access access = kernel_.buffers[instruction.imm].access;
    if (access != Access::kCombine && access != Access::kUpdate) return;
    const bool again = std::exchange(buffers_[instruction.imm].accessed, true);
    program_.order_depends_on_block |= again || !blocks_.empty() || instruction.uniform;
  }

  Handler CompleteScratchAccess(const Instruction& instruction, Step& step) {
    const bool is_store = instruction.op == Op::kScratchStore;
    const size_t index = is_store ? 1 : 0;
    if (instruction.operands[index + 1] == kNoValue) step.in[index + 1] = AllLanes();
    const Type type = instruction.type;
    if (kernel_.scalar || !kernel_.code[instruction.operands[index]].uniform) {
      return is_store ? ScratchStoreHandler(type) : ScratchLoadHandler(type);
    }
    return (is_store ? handlers_.row_store : handlers_.row_load)[static_cast<size_t>(type)];
  }

  Handler CompleteControlFlow(ValueId id, Step& step) {
    const size_t here = program_.steps.size();
    const Op op = kernel_.code[id].op;
    switch (op) {
      case Op::kIf: blocks_.push_back({.exit = here}); return &JumpUnless;
      case Op::kEndIf: CloseBlock(here); return nullptr;
      case Op::kRepeat: blocks_.push_back({.start = here}); return nullptr;
      case Op::kBreakUnless:
        blocks_.back().exit = here;
        has_divergent_loop_ |= values_[id].diverges;
        return &BreakUnless;
      case Op::kEndRepeat:
        step.imm = -static_cast<int32_t>(here - blocks_.back().start);
        CloseBlock(here + 1);
        return &Repeat;
      default: return Require(nullptr, op, kernel_.code[id].type);
    }
  }

  void CloseBlock(size_t end) {
    const size_t exit = blocks_.back().exit;
    program_.steps[exit].imm = static_cast<int32_t>(end - exit);
    blocks_.pop_back();
  }

  uint32_t ChooseBlock() const {
    if (kernel_.scalar) return kTile;
    size_t lane_bytes = registers_.lane_bytes();
    uint32_t lanes = has_divergent_loop_ ? kDivergentBlock : kMaxBlock;
    while (lanes > kEfficientBlock && lanes * lane_bytes > kFirstLevelBytes) lanes /= 2;
    for (const ScratchArray& array : kernel_.scratch)
      lane_bytes += SizeOf(array.type) * array.length;
    while (lanes > kTile && lanes * lane_bytes > kSecondLevelBytes) lanes /= 2;
    return lanes;
  }

  void LayOut() {
    const uint32_t lanes = ChooseBlock();
    const auto scale = [lanes](Operand& operand) {
      operand.offset *= operand.base == kVaryingRegisters ? lanes : 1;
    };
    for (Step& step : program_.steps) {
      scale(step.out);
      for (Operand& operand : step.in) scale(operand);
    }
    program_.block_lanes = lanes;
    program_.row_lanes = kernel_.scalar ? 1 : lanes;
    program_.chunk_lanes = ChunkLanes(kernel_);

    const auto reserve = [&end = program_.scratch_bytes](size_t bytes) {
      return std::exchange(end, end + WholeLines(bytes));
    };
    reserve((kFirstBuffer + kernel_.buffers.size()) * sizeof(std::byte*));
    program_.uniform_offset = reserve(registers_.uniform_bytes());
    program_.varying_offset = reserve(registers_.lane_bytes() * lanes);
    for (const ScratchArray& array : kernel_.scratch) {
      program_.array_offsets.push_back(
          reserve(SizeOf(array.type) * array.length * program_.row_lanes));
    }
  }

  const Kernel& kernel_;
  const VectorHandlers& handlers_;
  const std::vector<Placement> places_;
  std::vector<Value> values_;
  std::vector<BufferState> buffers_;
  std::vector<Block> blocks_;
  Registers registers_;
  std::optional<Operand> all_lanes_;
  bool has_divergent_loop_ = false;
  Program program_;
};

}  // namespace

Program Assemble(const Kernel& kernel, InstructionSet instructions) {
  return Assembler(kernel, instructions).Run();
}

}  // namespace tracejit::cpu::interpreter
