#include "backends/cpu/interpreter/placement.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu::interpreter {
namespace {

using Kind = Placement::Kind;

Kind DefaultKind(const Kernel& kernel, const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kSplat:
    case Op::kBitcast: return Kind::kAlias;
    case Op::kCast: {
      const Type from = kernel.code[instruction.operands[0]].type;
      const Type to = instruction.type;
      const bool keeps_bits = IsInteger(to) && !IsFloat(from) && SizeOf(to) == SizeOf(from);
      return keeps_bits || to == from ? Kind::kAlias : Kind::kRegister;
    }
    case Op::kLoad: return instruction.uniform ? Kind::kRegister : Kind::kNone;
    case Op::kLane: return kernel.scalar ? Kind::kNone : Kind::kRegister;
    case Op::kLiteral:
    case Op::kValid:
    case Op::kParameter: return Kind::kNone;
    case Op::kAtomic:
    case Op::kVariable: return Kind::kRegister;
    default: return Info(instruction.op).results == Results::kOne ? Kind::kRegister : Kind::kNone;
  }
}

class Placer {
 public:
  explicit Placer(const Kernel& kernel)
      : kernel_(kernel), size_(kernel.code.size()), places_(size_), notes_(size_) {}

  std::vector<Placement> Run() && {
    FindStretches();
    FindLastUses();
    ElideWrites();
    return std::move(places_);
  }

 private:
  struct Note {
    // Instructions of one stretch run equally often, in order, with only whole blocks between them.
    ValueId stretch = 0;
    // For kEndRepeat, its kRepeat. For kSet, the next kSet of its variable. For kVariable, the next
    // kSet as seen from the instruction that FindLastUses has reached.
    ValueId link = kNoValue;
    // For kVariable, the last instruction so far that needs what it holds.
    ValueId busy_until = 0;
  };

  struct Loop {
    ValueId begin;
    ValueId end;
  };

  void FindStretches() {
    std::vector<ValueId> open;
    ValueId stretch = size_;
    for (ValueId id = 0; id < size_; ++id) {
      const Op op = kernel_.code[id].op;
      if (id == kernel_.body_start) stretch = size_ + 1;
      notes_[id].stretch = stretch;
      if (op == Op::kIf || op == Op::kRepeat) {
        open.push_back(id);
        stretch = id;
      } else if (op == Op::kBreakUnless) {
        stretch = id;
      } else if (op == Op::kEndIf || op == Op::kEndRepeat) {
        notes_[id].link = open.back();
        stretch = notes_[open.back()].stretch;
        open.pop_back();
      }
    }
  }

  void FindLastUses() {
    // Those around the current instruction, from the outermost.
    std::vector<Loop> loops = {{kernel_.body_start, size_}};
    for (ValueId id = size_; id-- > 0;) {
      while (!loops.empty() && loops.back().begin > id) loops.pop_back();
      const Instruction& instruction = kernel_.code[id];
      Placement& place = places_[id];
      place.kind = DefaultKind(kernel_, instruction);
      if (instruction.op == Op::kEndRepeat) {
        loops.push_back({notes_[id].link, id});
      } else if (instruction.op == Op::kSet) {
        notes_[id].link = std::exchange(notes_[instruction.operands[0]].link, id);
      } else if (instruction.op == Op::kGet) {
        if (place.last_use <= notes_[instruction.operands[0]].link) place.kind = Kind::kAlias;
      }
      const ValueId use = place.kind == Kind::kAlias ? std::max(id, place.last_use) : id;
      for (const ValueId operand : instruction.operands) {
        if (operand == kNoValue) continue;
        ValueId& last_use = places_[operand].last_use;
        last_use = std::max(last_use, use);
        if (loops.empty() || operand >= loops.back().begin) continue;
        const auto outermost = std::partition_point(
            loops.begin(), loops.end(), [&](const Loop& loop) { return loop.begin <= operand; });
        last_use = std::max(last_use, outermost->end);
      }
    }
  }

  void ElideWrites() {
    std::vector<uint32_t> store_counts(kernel_.buffers.size());
    for (const Instruction& instruction : kernel_.code) {
      if (instruction.op == Op::kStore) ++store_counts[instruction.imm];
    }
    for (ValueId id = 0; id < size_; ++id) {
      const Instruction& instruction = kernel_.code[id];
      const ValueId first = instruction.operands[0];
      if (instruction.op == Op::kGet) {
        Occupy(first, places_[id].kind == Kind::kAlias ? std::max(id, places_[id].last_use) : id);
      } else if (instruction.op == Op::kSet) {
        ElideSet(id);
      } else if (instruction.op == Op::kStore && !instruction.uniform &&
                 store_counts[instruction.imm] == 1 && IsMovable(first, id)) {
        places_[first].kind = Kind::kOutput;
        places_[first].home = instruction.imm;
      }
    }
  }

  void ElideSet(ValueId set) {
    const ValueId variable = kernel_.code[set].operands[0];
    const ValueId value = kernel_.code[set].operands[1];
    const bool may_overwrite_input = IsElementwise(kernel_.code[value].op);
    const ValueId last_use = places_[value].last_use;
    if (IsMovable(value, set) && last_use <= notes_[set].link &&
        notes_[variable].busy_until + (may_overwrite_input ? 0 : 1) <= value) {
      places_[value].kind = Kind::kVariable;
      places_[value].home = variable;
      places_[variable].last_use = std::max(places_[variable].last_use, last_use);
      Occupy(variable, last_use);
    }
    Occupy(variable, set);
  }

  // Whether `value` is computed exactly when `user` will run, and has no other place yet.
  bool IsMovable(ValueId value, ValueId user) const {
    return places_[value].kind == Kind::kRegister && notes_[value].stretch == notes_[user].stretch;
  }

  void Occupy(ValueId variable, ValueId until) {
    notes_[variable].busy_until = std::max(notes_[variable].busy_until, until);
  }

  const Kernel& kernel_;
  const ValueId size_;
  std::vector<Placement> places_;
  std::vector<Note> notes_;
};

}  // namespace

std::vector<Placement> PlaceValues(const Kernel& kernel) { return Placer(kernel).Run(); }

}  // namespace tracejit::cpu::interpreter
