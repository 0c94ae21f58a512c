// Checks a kernel against the rules at the top of ir/kernel/kernel.h.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "ir/base/error.h"
#include "ir/base/matrix_shape.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit {
namespace {

using Access = BufferUse::Access;

// In a kernel, kAtomic is its own result.
bool DefinesValue(Op op) { return Info(op).results == Results::kOne || op == Op::kAtomic; }

bool IsOnlyRead(const BufferUse& use) {
  return use.access == Access::kLanes || use.access == Access::kRead;
}

// Whether a function that declares `inner` may be given a buffer that its caller declares `outer`.
bool Covers(const BufferUse& outer, const BufferUse& inner) {
  if (outer.type != inner.type) return false;
  if (outer.access == Access::kUpdate) return true;
  return IsOnlyRead(inner) ? IsOnlyRead(outer) : outer == inner;
}

// Checks one of the functions of `outermost`, or with the number after theirs, its own code.
class Verifier {
 public:
  Verifier(const Kernel& outermost, size_t number)
      : outermost_(outermost),
        number_(number),
        kernel_(is_function() ? outermost.functions[number] : outermost),
        in_scope_(kernel_.code.size()),
        was_set_(kernel_.code.size()),
        reduced_(kernel_.buffers.size()) {}

  void Run() {
    CheckDeclarations();
    for (const CallSite& call : kernel_.calls) CheckCallSite(call);
    for (; at_ < kernel_.code.size(); ++at_) {
      Require(at_ != kernel_.body_start || blocks_.empty(), "the body starts inside a block");
      const bool is_approximate = HasApproximation(self().op) && self().mode == kApproximate;
      Require(!is_approximate || self().type == Type::kFloat32, "only Float32 is approximated");
      Require(is_approximate || MayAppear(self().op, kInKernel),
              "the op does not belong in a kernel");
      CheckPlace();
      if (IsElementwise(self().op)) {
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

  bool is_function() const { return number_ < outermost_.functions.size(); }
  const Instruction& self() const { return kernel_.code[at_]; }

  void Require(bool condition, const char* problem) const {
    if (condition) return;
    FailInternal("bad kernel", is_function() ? " in f" + std::to_string(number_) : "", " at %", at_,
                 ": ", problem, "\n", ToString(outermost_));
  }

  void CheckDeclarations() const {
    if (!is_function()) {
      return Require(kernel_.parameters.empty() && kernel_.results.empty(), "a kernel has ports");
    }
    Require(kernel_.functions.empty() && kernel_.argument_count == 0 && kernel_.body_start == 0,
            "a function has functions, arguments or a prologue");
    Require(kernel_.scalar == outermost_.scalar, "only one of a kernel and its function is scalar");
    Require(kernel_.results.size() <= kernel_.code.size(), "a result is not returned");
  }

  void CheckCallSite(const CallSite& call) const {
    Require(call.function < number_, "a function does not come before its caller");
    const Kernel& callee = outermost_.functions[call.function];
    Require(call.buffers.size() == callee.buffers.size() && call.sites.size() == callee.site_count,
            "a call has the wrong number of buffers or sites");
    std::map<uint32_t, const BufferUse*> bound;
    for (size_t i = 0; i < call.buffers.size(); ++i) {
      const BufferUse& use = callee.buffers[i];
      Require(call.buffers[i] < kernel_.buffers.size(), "no such buffer");
      Require(Covers(kernel_.buffers[call.buffers[i]], use),
              "a function is given a buffer of another type or access");
      const auto [first, is_new] = bound.emplace(call.buffers[i], &use);
      Require(is_new || (IsOnlyRead(use) && IsOnlyRead(*first->second)),
              "a function is given a buffer twice, and writes it");
    }
    for (const uint32_t site : call.sites) Require(site < kernel_.site_count, "no such site");
  }

  void CheckPlace() const {
    const Op op = self().op;
    Require((op == Op::kReturn) == (at_ + kernel_.results.size() >= kernel_.code.size()),
            "the returns are not the last instructions, one for each result");
    const bool needs_launch = op == Op::kArgument || op == Op::kLane || op == Op::kValid ||
                              op == Op::kLoad || op == Op::kStore || op == Op::kReduce ||
                              op == Op::kAtomic;
    Require(!needs_launch || !is_function(), "the op does not belong in a function");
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
        Require(!is_function() || Operand(2, Type::kUInt32), "the size is varying");
        return RequireAtMost(is_function() ? 3 : 2);
      case Op::kMark:
        if (self().operands[0] == kNoValue) return RequireAtMost(0);
        RequireResult(Type::kBool, kernel_.scalar);
        Matching(0, Type::kBool);
        return RequireAtMost(1);
      case Op::kParameter:
        Require(blocks_.empty(), "a parameter is inside a block");
        return CheckPort(kernel_.parameters, self().imm);
      case Op::kReturn:
        Require(at_ + kernel_.results.size() == kernel_.code.size() + self().imm,
                "the returns are out of order");
        return CheckPort(kernel_.results, self().imm);
      case Op::kPass:
      case Op::kCall:
      case Op::kResult: return CheckCall();
      case Op::kExternal:
        Require(self().imm < kernel_.scratch.size() &&
                    kernel_.scratch[self().imm].type == Type::kUInt32,
                "no such scratch array of words");
        Require(Operand(0, Type::kUInt64), "the address is varying");
        return RequireAtMost(1);
      case Op::kVectorIn:
      case Op::kVectorOut: return CheckVectorElement();
      case Op::kMatVec:
      case Op::kOuterAdd: return CheckProduct();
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
      default: Require(Has(self().op, kControls), "the op has no rule"); return CheckControlFlow();
    }
  }

  void CheckPort(const std::vector<Port>& ports, uint64_t position) const {
    Require(position < ports.size(), "no such parameter or result");
    RequireResult(ports[position].type, ports[position].uniform);
    if (DefinesValue(self().op)) return RequireAtMost(0);
    Matching(0, self().type);
    RequireAtMost(1);
  }

  bool IsAt(size_t id, Op op, uint64_t imm) const {
    return id < kernel_.code.size() && kernel_.code[id].op == op && kernel_.code[id].imm == imm;
  }

  void CheckCall() const {
    const uint64_t imm = self().imm;
    const uint64_t call = self().op == Op::kCall ? imm : CallOf(imm);
    Require(call < kernel_.calls.size(), "no such call");
    const Kernel& callee = outermost_.functions[kernel_.calls[call].function];
    const size_t count = callee.parameters.size();
    if (self().op == Op::kPass) {
      CheckPort(callee.parameters, PositionOf(imm));
      Require(IsAt(at_ + count - PositionOf(imm), Op::kCall, call), "a pass is not at its call");
    } else if (self().op == Op::kResult) {
      CheckPort(callee.results, PositionOf(imm));
      const Instruction& before = kernel_.code[at_ == 0 ? 0 : at_ - 1];
      Require(IsAt(at_ - 1, Op::kCall, call) ||
                  (before.op == Op::kResult && CallOf(before.imm) == call && before.imm < imm),
              "a result is not at its call, or is out of order");
    } else {
      for (uint32_t i = 0; i < count; ++i) {
        Require(IsAt(at_ - count + i, Op::kPass, PortOf(call, i)), "a parameter is not passed");
      }
      RequireAtMost(0);
    }
  }

  void CheckVectorElement() const {
    const std::vector<Instruction>& code = kernel_.code;
    const uint64_t position = self().imm;
    RequireResult(Type::kFloat32, /*uniform=*/false);
    if (self().op == Op::kVectorIn) {
      Require(IsAt(at_ + 1, Op::kVectorIn, position + 1) ||
                  (at_ + 1 < code.size() && IsProduct(code[at_ + 1].op)),
              "an element is not at its product");
      Matching(0, Type::kFloat32);
      return RequireAtMost(1);
    }
    Require(at_ > 0 && (code[at_ - 1].op == Op::kMatVec ||
                        (code[at_ - 1].op == Op::kVectorOut && code[at_ - 1].imm < position)),
            "a result is not at its product, or is out of order");
    Require(position >= shape_.columns && position < shape_.columns + shape_.rows,
            "no such result");
    RequireAtMost(0);
  }

  void CheckProduct() {
    const bool adds = self().op == Op::kOuterAdd;
    const BufferUse& use = adds ? Buffer({Access::kCombine, Access::kUpdate})
                                : Buffer({Access::kLanes, Access::kRead, Access::kUpdate});
    Require(use.access != Access::kCombine || use.op == ReduceOp::kAdd,
            "the buffer is declared for another reduction");
    Require(use.type == Type::kFloat16 || use.type == Type::kFloat32,
            "the op does not accept the type");
    Require(!self().uniform && !kernel_.scalar, "a product is uniform");
    Require(Operand(0, Type::kUInt64) && Definition(0).op == Op::kLiteral,
            "the shape is no literal");
    Matching(1, Type::kUInt32);
    Matching(2, Type::kBool);
    RequireAtMost(3);
    shape_ = MatrixShape::Unpack(Definition(0).imm);
    Require(shape_.columns != 0 && !(adds && shape_.transposed), "no such shape");
    const uint32_t count = shape_.columns + (adds ? shape_.rows : 0);
    for (uint32_t i = 0; i < count; ++i) {
      Require(IsAt(size_t{at_} - count + i, Op::kVectorIn, i), "an element is not passed");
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
        Require(Buffer({Access::kUpdate, Access::kCombine}).access == Access::kUpdate ||
                    static_cast<AtomicOp>(self().mode) == AtomicOp::kExchange,
                "the buffer is declared for another access");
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

  const Kernel& outermost_;
  const size_t number_;
  const Kernel& kernel_;
  ValueId at_ = 0;
  MatrixShape shape_;  // Of the last product.
  std::vector<Block> blocks_;
  std::vector<ValueId> scope_;  // The values and variables that may be used here.
  std::vector<bool> in_scope_;
  std::vector<bool> was_set_;
  std::vector<bool> reduced_;
};

}  // namespace

void Verify(const Kernel& kernel) {
  for (size_t i = 0; i <= kernel.functions.size(); ++i) Verifier(kernel, i).Run();
}

}  // namespace tracejit
