#include "ir/function/verify.h"

#include "ir/base/error.h"
#include "ir/base/matrix_shape.h"
#include "ir/function/function.h"
#include "ir/function/print.h"

namespace tracejit {
namespace {

class Verifier {
 public:
  Verifier(const Program& program, Stage stage) : program_(program), stage_(stage) {}

  void Run() {
    for (; at_ < program_.size(); ++at_) {
      const Step& step = program_[at_];
      Require(MayAppear(step.op, stage_), "the op does not belong here");
      Require(step.first_operand + size_t{step.operand_count} <= program_.operand_lists.size(),
              "the operands are missing");
      Require(step.home == kNoStep || (step.home <= at_ && program_[step.home].home == step.home),
              "its home is no loop's mask");
      Require((step.op == Op::kReturn) == (stage_ == kInFunction && at_ + 1 == program_.size()),
              "a function, and nothing else, ends with a return");
      for (const StepId operand : program_.operands(at_)) {
        Require(operand < at_, "an operand comes after its user");
        Require(HasSeveralResults(program_[operand].op) == (step.op == Op::kResult),
                "a result, and nothing else, is taken from an op with several");
      }
      IsElementwise(step.op) ? CheckElementwise(step) : CheckOther(step);
    }
  }

 private:
  void Require(bool condition, const char* problem) const {
    if (!condition) FailInternal("bad program at %", at_, ": ", problem, "\n", ToString(program_));
  }

  Type TypeOf(size_t position) const { return program_[program_.operands(at_)[position]].type; }

  void RequireOperands(const Step& step, size_t count) const {
    Require(step.operand_count == count, "it has the wrong number of operands");
  }

  void CheckElementwise(const Step& step) const {
    RequireOperands(step, Info(step.op).arity);
    const Type type = TypeOf(step.operand_count - 1);
    Require(IsIn(type, Info(step.op).types), "the op does not accept the type");
    Require(step.mode == 0 || (HasApproximation(step.op) && program_.backend == BackendId::kCuda),
            "the op has no approximation");
    for (size_t i = 0; i < step.operand_count; ++i) {
      Require(TypeOf(i) == (step.op == Op::kSelect && i == 0 ? Type::kBool : type),
              "an operand has the wrong type");
    }
    Require(IsConversion(step.op) || step.type == (IsComparison(step.op) ? Type::kBool : type),
            "the result has the wrong type");
  }

  // The last two operands are an index and a mask.
  void CheckAccess(const Step& step, size_t count) const {
    RequireOperands(step, count);
    Require(TypeOf(0) == step.type && TypeOf(count - 2) == Type::kUInt32 &&
                TypeOf(count - 1) == Type::kBool,
            "an operand has the wrong type");
  }

  void CheckCall(const Step& step) const {
    Require(step.index < program_.functions.size(), "no such function");
    const Function& callee = CalleeOf(program_, at_);
    RequireOperands(step, 1 + callee.parameters().size());
    Require(TypeOf(0) == Type::kBool, "the guard is no Bool");
    for (size_t i = 0; i < callee.parameters().size(); ++i) {
      Require(TypeOf(1 + i) == callee.body()[callee.parameters()[i].step].type,
              "an argument has the wrong type");
    }
  }

  void CheckProduct(const Step& step) const {
    const bool adds = step.op == Op::kOuterAdd;
    const MatrixShape shape = MatrixShape::Unpack(step.index);
    Require(step.operand_count > MatrixShape::kOtherOperands + (adds ? shape.rows : 0),
            "a vector is missing");
    const size_t offset = adds ? 2 : 1;
    const Type element = TypeOf(0) == Type::kFloat16 ? Type::kFloat32 : TypeOf(0);
    Require(IsFloat(element) && step.type == (adds ? TypeOf(0) : element),
            "the result has the wrong type");
    for (size_t i = 1; i < step.operand_count; ++i) {
      Require(TypeOf(i) == (i == offset       ? Type::kUInt32
                            : i == offset + 1 ? Type::kBool
                                              : element),
              "an operand has the wrong type");
    }
  }

  void CheckLoop(const Step& step) const {
    Require(step.operand_count >= 3 && step.operand_count % 3 == 0, "its states are incomplete");
    const LoopView loop(program_, at_);
    Require(program_[loop.mask()].home == loop.mask(), "its mask is not its own");
    for (uint32_t i = 0; i < loop.states(); ++i) {
      const Step& parameter = program_[loop.parameter(i)];
      Require(parameter.op == Op::kParameter && parameter.home == loop.mask(),
              "a parameter is not its own");
      Require(program_[loop.initial(i)].type == parameter.type &&
                  program_[loop.next(i)].type == parameter.type,
              "a state changes its type");
    }
  }

  void CheckOther(const Step& step) const {
    switch (step.op) {
      case Op::kGather:
      case Op::kLocalRead: return CheckAccess(step, 3);
      case Op::kScatter:
      case Op::kLocalWrite: return CheckAccess(step, 4);
      case Op::kMerge:
      case Op::kCheck: return RequireOperands(step, 3);
      case Op::kCopy:
      case Op::kResult:
      case Op::kReduce:
      case Op::kLocalFill: return RequireOperands(step, 1);
      case Op::kMatVec:
      case Op::kOuterAdd: return CheckProduct(step);
      case Op::kCall: return CheckCall(step);
      case Op::kLoop: return CheckLoop(step);
      case Op::kExternal:
        return Require(
            step.operand_count >= 2 && TypeOf(0) == Type::kUInt64 && TypeOf(1) == Type::kBool,
            "it has no handle or no mask");
      case Op::kParameter:
        return Require(stage_ == kInFunction || step.home != kNoStep, "it belongs to no loop");
      default: return;
    }
  }

  const Program& program_;
  Stage stage_;
  StepId at_ = 0;
};

}  // namespace

void Verify(const Program& program, Stage stage) { Verifier(program, stage).Run(); }

}  // namespace tracejit
