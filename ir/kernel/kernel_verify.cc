// Checks a kernel against the rules at the top of ir/kernel/kernel.h.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit {
namespace {

using Access = BufferUse::Access;

bool DefinesValue(Op op) {
  switch (op) {
    case Op::kStore:
    case Op::kScatter:
    case Op::kReduce:
    case Op::kReport:
    case Op::kVariable:
    case Op::kSet:
    case Op::kScratchStore:
    case Op::kIf:
    case Op::kEndIf:
    case Op::kRepeat:
    case Op::kBreakUnless:
    case Op::kEndRepeat: return false;
    default: return true;
  }
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel)
      : kernel_(kernel),
        in_scope_(kernel.code.size()),
        was_set_(kernel.code.size()),
        reduced_(kernel.buffers.size()) {}

  void Run() {
    for (; at_ < kernel_.code.size(); ++at_) {
      Require(at_ != kernel_.body_start || blocks_.empty(), "the body starts inside a block");
      if (Info(self().op).kind == OpKind::kPrimitive) {
        CheckPrimitive();
      } else {
        CheckOther();
      }
      if (at_ < kernel_.body_start) CheckPrologue();
      if (DefinesValue(self().op) || self().op == Op::kVariable) {
        Require(!kernel_.scalar || self().uniform, "a scalar kernel has a varying value");
        in_scope_[at_] = true;
        scope_.push_back(at_);
      }
    }
    Require(blocks_.empty(), "a block is not closed");
    Require(kernel_.body_start <= kernel_.code.size(), "the body starts past the end");
  }

 private:
  struct Block {
    Op op;
    size_t outer_scope_size;
    int breaks = 0;
  };

  const Instruction& self() const { return kernel_.code[at_]; }

  void Require(bool condition, const char* problem) const {
    if (!condition) FailInternal("bad kernel at %", at_, ": ", problem, "\n", ToString(kernel_));
  }

  void RequireAtMost(size_t operand_count) const {
    for (size_t i = operand_count; i < self().operands.size(); ++i) {
      Require(self().operands[i] == kNoValue, "too many operands");
    }
  }

  const Instruction& Definition(int position) const {
    const ValueId id = self().operands[position];
    Require(id < at_ && in_scope_[id], "an operand is missing, not a value, or out of scope");
    return kernel_.code[id];
  }

  // Checks an operand's type, and returns whether it is uniform.
  bool Operand(int position, Type type) const {
    const Instruction& operand = Definition(position);
    Require(operand.op != Op::kVariable, "a variable is used without get");
    Require(operand.type == type, "an operand has the wrong type");
    return operand.uniform;
  }

  void Matching(int position, Type type) const {
    Require(Operand(position, type) == self().uniform, "an operand has the wrong uniformity");
  }

  void MatchingOrUniform(int position, Type type) const {
    Require(Operand(position, type) || !self().uniform, "a uniform op has a varying operand");
  }

  void RequireResult(Type type, bool uniform) const {
    Require(self().type == type, "the result has the wrong type");
    Require(self().uniform == uniform, "the result has the wrong uniformity");
  }

  const BufferUse& Buffer(std::initializer_list<Access> allowed) const {
    Require(self().imm < kernel_.buffers.size(), "no such buffer");
    const BufferUse& use = kernel_.buffers[self().imm];
    Require(use.type == self().type, "the buffer has another type");
    bool declared = false;
    for (const Access access : allowed) declared |= use.access == access;
    Require(declared, "the buffer is declared for another access");
    return use;
  }

  ReduceOp CheckedReduceOp() const {
    const auto op = static_cast<ReduceOp>(self().mode & ~kStructured);
    Require(op <= ReduceOp::kOr, "no such reduction");
    Require(op == ReduceOp::kNone || IsIn(self().type, Info(CombiningOp(op)).types),
            "the reduction does not accept the type");
    return op;
  }

  void CheckPrimitive() const {
    const Op op = self().op;
    const Type result = self().type;
    const Type type = Definition(op == Op::kSelect ? 1 : 0).type;
    RequireAtMost(Info(op).arity);
    Require(IsIn(type, Info(op).types), "the op does not accept the type");
    for (int i = 0; i < Info(op).arity; ++i) {
      if (op == Op::kSelect && i == 0) {
        MatchingOrUniform(i, Type::kBool);
      } else {
        Matching(i, type);
      }
    }
    if (op == Op::kBitcast) {
      Require(SizeOf(type) == SizeOf(result) && result != Type::kBool, "an impossible bitcast");
    } else if (op != Op::kCast) {
      RequireResult(IsComparison(op) ? Type::kBool : type, self().uniform);
    }
    if (type == Type::kFloat16 || result == Type::kFloat16) {
      Require(op == Op::kSelect || op == Op::kBitcast || type == Type::kFloat32 ||
                  result == Type::kFloat32,
              "Float16 is computed with directly");
    }
  }

  void CheckOther() {
    const Type type = self().type;
    switch (self().op) {
      case Op::kLiteral:
        RequireResult(type, true);
        Require(type == Type::kBool ? self().imm <= 1
                                    : SizeOf(type) == 8 || self().imm >> (8 * SizeOf(type)) == 0,
                "the literal has stray bits");
        return RequireAtMost(0);
      case Op::kArgument:
        RequireResult(type, true);
        Require(self().imm < kernel_.argument_count, "no such argument");
        return RequireAtMost(0);
      case Op::kLane: RequireResult(Type::kUInt32, kernel_.scalar); return RequireAtMost(0);
      case Op::kValid: RequireResult(Type::kBool, kernel_.scalar); return RequireAtMost(0);
      case Op::kSplat:
        Require(Operand(0, type) && !self().uniform, "a splat must make a uniform value varying");
        return RequireAtMost(1);
      case Op::kAny:
        Operand(0, Type::kBool);
        RequireResult(Type::kBool, true);
        return RequireAtMost(1);
      case Op::kLaneMax:
        Operand(0, type);
        Require(IsInteger(type) && self().uniform, "the result must be a uniform integer");
        return RequireAtMost(1);
      case Op::kReport:
        Require(self().imm < kernel_.site_count, "no such site");
        Operand(0, Type::kUInt32);
        Operand(1, Type::kBool);
        return RequireAtMost(2);
      case Op::kVariable: return RequireAtMost(0);
      case Op::kGet:
      case Op::kSet: return CheckVariableAccess();
      case Op::kScratchLoad:
      case Op::kScratchStore: return CheckScratchAccess();
      case Op::kLoad:
      case Op::kStore:
      case Op::kGather:
      case Op::kScatter:
      case Op::kAtomic:
      case Op::kReduce: return CheckBufferAccess();
      case Op::kIf:
      case Op::kEndIf:
      case Op::kRepeat:
      case Op::kBreakUnless:
      case Op::kEndRepeat: return CheckControlFlow();
      default: Require(false, "the op does not belong in a kernel");
    }
  }

  void CheckVariableAccess() {
    const Instruction& variable = Definition(0);
    Require(variable.op == Op::kVariable, "the operand is not a variable");
    RequireResult(variable.type, variable.uniform);
    if (self().op == Op::kGet) {
      Require(was_set_[self().operands[0]], "the variable is read before it is set");
      return RequireAtMost(1);
    }
    Matching(1, variable.type);
    was_set_[self().operands[0]] = true;
    RequireAtMost(2);
  }

  void CheckScratchAccess() const {
    Require(self().imm < kernel_.scratch.size(), "no such scratch array");
    RequireResult(kernel_.scratch[self().imm].type, kernel_.scalar);
    const int index = self().op == Op::kScratchStore ? 1 : 0;
    if (index == 1) Matching(0, self().type);
    MatchingOrUniform(index, Type::kUInt32);
    if (self().operands[index + 1] != kNoValue) Matching(index + 1, Type::kBool);
    RequireAtMost(index + 2);
  }

  void CheckWriteOperands() const {
    Matching(0, self().type);
    MatchingOrUniform(1, Type::kUInt32);
    Matching(2, Type::kBool);
  }

  void CheckBufferAccess() {
    switch (self().op) {
      case Op::kLoad:
        Require(Buffer({Access::kLanes, Access::kRead}).access == Access::kLanes || self().uniform,
                "a varying load needs a buffer with an element for each lane");
        return RequireAtMost(0);
      case Op::kStore:
        Buffer({Access::kStore});
        Matching(0, self().type);
        return RequireAtMost(1);
      case Op::kGather:
        Buffer({Access::kLanes, Access::kRead, Access::kUpdate});
        Matching(0, Type::kUInt32);
        Matching(1, Type::kBool);
        return RequireAtMost(2);
      case Op::kScatter: {
        const BufferUse& use = Buffer({Access::kCombine, Access::kUpdate});
        const ReduceOp op = CheckedReduceOp();
        Require(use.access == Access::kUpdate || (op == use.op && op != ReduceOp::kNone),
                "the buffer is declared for another reduction");
        CheckWriteOperands();
        return RequireAtMost(3);
      }
      case Op::kAtomic:
        Buffer({Access::kUpdate});
        CheckWriteOperands();
        Require(static_cast<AtomicOp>(self().mode) <= AtomicOp::kCompareExchange, "no such atomic");
        if (static_cast<AtomicOp>(self().mode) != AtomicOp::kCompareExchange) {
          return RequireAtMost(3);
        }
        return Matching(3, self().type);
      default: {
        const ReduceOp op = CheckedReduceOp();
        Require(Buffer({Access::kReduce}).op == op && op != ReduceOp::kNone,
                "the buffer is declared for another reduction");
        Require(!reduced_[self().imm], "the buffer is reduced into twice");
        reduced_[self().imm] = true;
        Require(self().type != Type::kFloat16, "Float16 is reduced directly");
        Require(blocks_.empty(), "a reduction is inside a block");
        Matching(0, self().type);
        return RequireAtMost(1);
      }
    }
  }

  void CheckControlFlow() {
    const Op op = self().op;
    const bool has_condition = op == Op::kIf || op == Op::kBreakUnless;
    RequireAtMost(has_condition ? 1 : 0);
    Require(!has_condition || Operand(0, Type::kBool), "the condition is varying");
    if (op == Op::kIf || op == Op::kRepeat) {
      blocks_.push_back({.op = op, .outer_scope_size = scope_.size()});
      return;
    }
    Require(!blocks_.empty() && blocks_.back().op == (op == Op::kEndIf ? Op::kIf : Op::kRepeat),
            "the innermost block is of another kind");
    Block& block = blocks_.back();
    if (op == Op::kBreakUnless) {
      ++block.breaks;
      return;
    }
    Require(op == Op::kEndIf || block.breaks == 1, "a loop needs exactly one exit");
    for (; scope_.size() > block.outer_scope_size; scope_.pop_back()) {
      in_scope_[scope_.back()] = false;
    }
    blocks_.pop_back();
  }

  void CheckPrologue() const {
    switch (self().op) {
      case Op::kSplat:
      case Op::kIf:
      case Op::kEndIf: return;
      case Op::kVariable:
      case Op::kSet: return Require(self().uniform, "a variable before the body is varying");
      case Op::kAtomic:
      case Op::kScratchLoad: return Require(false, "mutable memory is accessed before the body");
      default:
        Require(DefinesValue(self().op) && self().uniform,
                "an effect, a loop or a varying value comes before the body");
    }
  }

  const Kernel& kernel_;
  ValueId at_ = 0;
  std::vector<Block> blocks_;
  std::vector<ValueId> scope_;  // The values and variables that may be used here.
  std::vector<bool> in_scope_;
  std::vector<bool> was_set_;
  std::vector<bool> reduced_;
};

}  // namespace

void Verify(const Kernel& kernel) { Verifier(kernel).Run(); }

}  // namespace tracejit
