#include "backends/cpu/interpreter/assemble.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cpu/interpreter/bytecode.h"
#include "backends/cpu/interpreter/memory_layout.h"
#include "backends/cpu/interpreter/placement.h"
#include "backends/cpu/interpreter/product_handlers.h"
#include "backends/cpu/interpreter/registers.h"
#include "backends/cpu/interpreter/scalar_handlers.h"
#include "backends/cpu/interpreter/vector_handlers.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"
#include "ir/kernel/slot_table.h"

namespace tracejit::cpu::interpreter {
namespace {

using Access = BufferUse::Access;
using Kind = Placement::Kind;

// What the callers of a function need to know.
struct Assembled {
  size_t start = 0;
  size_t length = 0;
  std::vector<Operand> parameters;
  std::vector<Operand> results;
  MemoryNeeds needs;
};

// Appends the commands of a kernel or of one function. Offsets of varying registers and of scratch
// arrays count the bytes of one lane.
class Assembler {
 public:
  Assembler(const Kernel& kernel, const std::vector<Assembled>& functions,
            const VectorHandlers& handlers, Bytecode& bytecode)
      : kernel_(kernel),
        functions_(functions),
        handlers_(handlers),
        places_(PlaceValues(kernel)),
        values_(kernel.code.size() + 1),
        buffers_(kernel.buffers.size()),
        bytecode_(bytecode),
        first_array_(static_cast<int32_t>(bytecode.array_offsets.size())) {}

  Assembled Run(bool is_function) && {
    DeclareMemory();
    if (!is_function) DeclareBuffers();
    self_.start = bytecode_.commands.size();
    for (ValueId id = 0;; ++id) {
      if (id == kernel_.body_start && !is_function) {
        bytecode_.commands.push_back({.handler = &Stop});
        bytecode_.body_start = bytecode_.commands.size();
      }
      if (id == kernel_.code.size()) break;
      const bool may_overwrite_input = IsElementwise(kernel_.code[id].op);
      if (may_overwrite_input) ReleaseExpired(id);
      Locate(id);
      Emit(id);
      if (!may_overwrite_input) ReleaseExpired(id);
    }
    bytecode_.commands.push_back({.handler = &Stop});
    self_.length = bytecode_.commands.size() - self_.start;
    return std::move(self_);
  }

 private:
  struct Definition {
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
    size_t exit = 0;  // The command that jumps to its end.
  };

  void DeclareMemory() {
    for (const CallSite& call : kernel_.calls) {
      const Assembled& callee = functions_[call.function];
      self_.needs.registers.StartAfter(callee.needs.registers);
      self_.needs.array_bytes = std::max(self_.needs.array_bytes, callee.needs.array_bytes);
      self_.needs.has_divergent_loop |= callee.needs.has_divergent_loop;
    }
    for (const auto [type, uniform] : kernel_.parameters) {
      self_.parameters.push_back(self_.needs.registers.Fresh(SizeOf(type), uniform));
    }
    for (const auto [type, length] : kernel_.scratch) {
      bytecode_.array_offsets.push_back(self_.needs.array_bytes);
      self_.needs.array_bytes +=
          (SizeOf(type) * length + sizeof(Bits) - 1) / sizeof(Bits) * sizeof(Bits);
    }
  }

  void DeclareBuffers() {
    for (uint32_t slot = 0; slot < kernel_.buffers.size(); ++slot) {
      const BufferUse& use = kernel_.buffers[slot];
      if (use.access == Access::kReduce) {
        buffers_[slot].reduction = static_cast<int32_t>(bytecode_.reduction_count++);
      } else if (use.access == Access::kLanes || use.access == Access::kStore) {
        bytecode_.streams.push_back({.slot = slot,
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
    std::vector<CacheLine>& pool = bytecode_.constants;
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

  Operand NoSize() {
    if (!no_size_) no_size_ = Constant(Type::kUInt32, 0);
    return *no_size_;
  }

  // A variable may be asked for its register before its declaration is reached.
  Operand RegisterOf(ValueId id) {
    Definition& value = values_[id];
    if (!std::exchange(value.has_register, true)) {
      value.where =
          self_.needs.registers.Acquire(SizeOf(kernel_.code[id].type), kernel_.code[id].uniform);
      Definition& last_user = values_[std::max(places_[id].last_use, id + 1)];
      value.next_expiring = std::exchange(last_user.first_expiring, id);
    }
    return value.where;
  }

  void ReleaseExpired(ValueId now) {
    for (ValueId id = values_[now].first_expiring; id != kNoValue; id = values_[id].next_expiring) {
      self_.needs.registers.Release(SizeOf(kernel_.code[id].type), values_[id].where);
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
      case Op::kParameter: where = self_.parameters[instruction.imm]; return;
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
    Command command = {.out = values_[id].where,
                       .imm = static_cast<int32_t>(instruction.imm),
                       .uniform = instruction.uniform,
                       .structured = (instruction.mode & kStructured) != 0};
    for (size_t i = 0; i < command.in.size() && instruction.operands[i] != kNoValue; ++i) {
      const Definition& operand = values_[instruction.operands[i]];
      command.in[i] = operand.where;
      values_[id].diverges |= operand.diverges;
    }
    if (places_[id].kind == Kind::kAlias) return;
    command.handler =
        IsElementwise(instruction.op) ? PrimitiveHandler(instruction) : Complete(id, command);
    if (command.handler != nullptr) bytecode_.commands.push_back(command);
    if (instruction.op == Op::kAtomic) {
      const ValueId expected = instruction.operands[3];
      bytecode_.commands.push_back(
          {.in = {expected == kNoValue ? command.out : values_[expected].where}});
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

  // Adjusts the command of an op that is not elementwise. Returns its handler, or null if it needs
  // none.
  Handler Complete(ValueId id, Command& command) {
    const Instruction& instruction = kernel_.code[id];
    const Op op = instruction.op;
    const Type type = instruction.type;
    const auto by_type = static_cast<size_t>(type);
    const int mode = instruction.mode & ~kStructured;
    switch (op) {
      case Op::kLiteral:
      case Op::kValid:
      case Op::kParameter:
      case Op::kVariable: return nullptr;
      case Op::kArgument: return handlers_.argument[by_type];
      case Op::kLane: return kernel_.scalar ? nullptr : handlers_.lane;
      case Op::kLoad: return instruction.uniform ? handlers_.uniform_load[by_type] : nullptr;
      case Op::kAny:
      case Op::kLaneMax:
        command.uniform = command.in[0].is_uniform();
        values_[id].diverges |= !command.uniform;
        return op == Op::kAny ? handlers_.any : handlers_.lane_max[by_type];
      case Op::kSet:
        values_[instruction.operands[0]].diverges |= values_[id].diverges;
        command.out = std::exchange(command.in[0], command.in[1]);
        return command.out == command.in[0] ? nullptr : handlers_.copy[by_type];
      case Op::kStore:
        command.out = InBuffer(instruction.imm);
        command.uniform = kernel_.scalar;
        return command.out == command.in[0] ? nullptr : handlers_.copy[by_type];
      case Op::kGet: return handlers_.copy[by_type];
      case Op::kReduce:
        command.out = self_.needs.registers.Fresh(SizeOf(type), /*uniform=*/true);
        command.imm = buffers_[instruction.imm].reduction;
        command.uniform = kernel_.scalar;
        return Require(handlers_.reduce[mode][by_type], op, type);
      case Op::kGather: NoteAccess(instruction); return GatherHandler(type);
      case Op::kScatter:
        NoteAccess(instruction);
        return Require(ScatterHandler(static_cast<ReduceOp>(mode), type), op, type);
      case Op::kAtomic:
        NoteAccess(instruction);
        return AtomicHandler(static_cast<AtomicOp>(mode), type);
      case Op::kMatVec:
      case Op::kOuterAdd: NoteAccess(instruction); [[fallthrough]];
      case Op::kVectorIn:
      case Op::kVectorOut: return ProductHandler(op, type);
      case Op::kReport:
        command.uniform = command.in[0].is_uniform() && command.in[1].is_uniform();
        command.imm = static_cast<int32_t>(SiteColumn(kernel_, instruction.imm));
        if (instruction.operands[2] == kNoValue) command.in[2] = NoSize();
        return &Report;
      case Op::kMark: return instruction.operands[0] == kNoValue ? &Mark : &MarkAndCount;
      case Op::kPass:
        command.out = CalleeOf(CallOf(instruction.imm)).parameters[PositionOf(instruction.imm)];
        return handlers_.copy[by_type];
      case Op::kCall: return CompleteCall(instruction.imm, command);
      case Op::kResult:
        command.in[0] = CalleeOf(CallOf(instruction.imm)).results[PositionOf(instruction.imm)];
        return handlers_.copy[by_type];
      case Op::kExternal: command.imm += first_array_; return &CallExternal;
      case Op::kReturn: self_.results.push_back(command.in[0]); return nullptr;
      case Op::kScratchLoad:
      case Op::kScratchStore: return CompleteScratchAccess(instruction, command);
      default: return CompleteControlFlow(id, command);
    }
  }

  const Assembled& CalleeOf(uint32_t call) const {
    return functions_[kernel_.calls[call].function];
  }

  Handler CompleteCall(uint32_t call, Command& command) {
    for (const uint32_t slot : kernel_.calls[call].buffers) {
      bytecode_.order_depends_on_block |= IsTarget(slot);
    }
    command.imm = static_cast<int32_t>(bytecode_.calls.size());
    bytecode_.calls.push_back(
        {CalleeOf(call).start, CalleeOf(call).length, CallColumn(kernel_, call)});
    return &CallFunction;
  }

  bool IsTarget(uint32_t slot) const {
    const Access access = kernel_.buffers[slot].access;
    return access == Access::kCombine || access == Access::kUpdate;
  }

  // A buffer with one access outside of all blocks is written in the order of lanes in any case.
  void NoteAccess(const Instruction& instruction) {
    if (!IsTarget(instruction.imm)) return;
    const bool again = std::exchange(buffers_[instruction.imm].accessed, true);
    bytecode_.order_depends_on_block |= again || !blocks_.empty() || instruction.uniform;
  }

  Handler CompleteScratchAccess(const Instruction& instruction, Command& command) {
    const bool is_store = instruction.op == Op::kScratchStore;
    const size_t index = is_store ? 1 : 0;
    if (instruction.operands[index + 1] == kNoValue) command.in[index + 1] = AllLanes();
    command.imm += first_array_;
    const Type type = instruction.type;
    if (kernel_.scalar || !kernel_.code[instruction.operands[index]].uniform) {
      return is_store ? ScratchStoreHandler(type) : ScratchLoadHandler(type);
    }
    return (is_store ? handlers_.row_store : handlers_.row_load)[static_cast<size_t>(type)];
  }

  Handler CompleteControlFlow(ValueId id, Command& command) {
    const size_t here = bytecode_.commands.size();
    const Op op = kernel_.code[id].op;
    switch (op) {
      case Op::kIf: blocks_.push_back({.exit = here}); return &JumpUnless;
      case Op::kEndIf: CloseBlock(here); return nullptr;
      case Op::kRepeat: blocks_.push_back({.start = here}); return nullptr;
      case Op::kBreakUnless:
        blocks_.back().exit = here;
        self_.needs.has_divergent_loop |= values_[id].diverges;
        return &BreakUnless;
      case Op::kEndRepeat:
        command.imm = -static_cast<int32_t>(here - blocks_.back().start);
        CloseBlock(here + 1);
        return &Repeat;
      default: return Require(nullptr, op, kernel_.code[id].type);
    }
  }

  void CloseBlock(size_t end) {
    const size_t exit = blocks_.back().exit;
    bytecode_.commands[exit].imm = static_cast<int32_t>(end - exit);
    blocks_.pop_back();
  }

  const Kernel& kernel_;
  const std::vector<Assembled>& functions_;
  const VectorHandlers& handlers_;
  const std::vector<Placement> places_;
  std::vector<Definition> values_;
  std::vector<BufferState> buffers_;
  std::vector<Block> blocks_;
  std::optional<Operand> all_lanes_;
  std::optional<Operand> no_size_;
  Bytecode& bytecode_;
  const int32_t first_array_;
  Assembled self_;
};

}  // namespace

Bytecode Assemble(const Kernel& kernel, InstructionSet instructions) {
  const VectorHandlers& handlers = TableFor<VectorHandlers>(instructions);
  Bytecode bytecode;
  bytecode.commands.reserve(InstructionCount(kernel) + 2);
  std::vector<Assembled> functions;
  functions.reserve(kernel.functions.size());
  for (const Kernel& function : kernel.functions) {
    functions.push_back(
        Assembler(function, functions, handlers, bytecode).Run(/*is_function=*/true));
  }
  const Assembled whole =
      Assembler(kernel, functions, handlers, bytecode).Run(/*is_function=*/false);
  bytecode.prologue_start = whole.start;
  bytecode.slot_table = MakeSlotTable(kernel);
  LayOutMemory(kernel, whole.needs, bytecode);
  return bytecode;
}

}  // namespace tracejit::cpu::interpreter
