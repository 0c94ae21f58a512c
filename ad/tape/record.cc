#include "ad/tape/record.h"

#include <utility>

#include "ad/tape/recording.h"

namespace tracejit::ad {
namespace {

// What the derivative of an op needs: a bit for each operand, and one for the result.
constexpr unsigned kFirst = 1;
constexpr unsigned kSecond = 2;
constexpr unsigned kResult = 8;

unsigned Needs(Op op, absl::Span<const Value* const> operands) {
  switch (op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kNeg:
    case Op::kCopy:
    case Op::kCast: return 0;
    case Op::kMul:
    case Op::kFma:
    case Op::kScale:
    case Op::kScale2:
      return (operands[1]->tape() != nullptr ? kFirst : 0) |
             (operands[0]->tape() != nullptr ? kSecond : 0);
    case Op::kSelect:
    case Op::kMerge: return kFirst;
    case Op::kSqrt:
    case Op::kRcp:
    case Op::kRsqrt:
    case Op::kCbrt:
    case Op::kExp:
    case Op::kExp2:
    case Op::kTan:
    case Op::kTanh:
    case Op::kErfinv: return kResult;
    case Op::kDiv: return kSecond | (operands[1]->tape() != nullptr ? kResult : 0);
    case Op::kPow:
    case Op::kCopySign:
    case Op::kFMin:
    case Op::kFMax: return kFirst | kSecond | kResult;
    default: return kFirst | kSecond;
  }
}

bool IsStepFunction(Op op) {
  return op == Op::kFloor || op == Op::kCeil || op == Op::kRound || op == Op::kTrunc;
}

}  // namespace

void NodeBuilder::AddOperand(const Value& operand, Var kept, bool is_differentiable) {
  TapeNode* node =
      is_differentiable && RecordingScope::Records(operand.tape()) ? operand.tape() : nullptr;
  if (operand) body_ = Scope::Deeper(body_, Scope::BodyOf(operand.var().scope()));
  if (node != nullptr) {
    has_edges_ = true;
    is_tentative_ &= node->is_tentative();
    if (node->body() != nullptr) body_ = Scope::Deeper(body_, UsableScope(node->body()));
  }
  operation_.operands.emplace_back(std::move(kept), node);
}

Value NodeBuilder::Finish(Var result) && {
  Scope* scope = Scope::Deeper(body_, result.scope());
  Value value = TapeNode::Make(std::move(result), scope, std::move(operation_), is_tentative_);
  RecordingScope::Admit(value.tape());
  return value;
}

Value RecordElementwise(Op op, Var result, absl::Span<const Value* const> operands) {
  if (!IsFloat(result.type()) || IsStepFunction(op)) return result;
  const unsigned needs = Needs(op, operands);
  NodeBuilder builder(Operation::Kind::kElementwise);
  builder.operation().op = op;
  for (size_t i = 0; i < operands.size(); ++i) {
    builder.AddOperand(*operands[i], (needs >> i & 1) != 0 ? operands[i]->var() : Var(),
                       /*is_differentiable=*/op != Op::kCopySign || i == 0);
  }
  if (!builder.has_edges()) return result;
  if ((needs & kResult) != 0) builder.operation().result = result;
  return std::move(builder).Finish(std::move(result));
}

Value NewVariable(const Value& x, Scope* body) {
  Operation operation;
  if (RecordingScope::Records(x.tape())) {
    operation.kind = Operation::Kind::kElementwise;
    operation.operands.emplace_back(Var(), x.tape());
    body = Scope::Deeper(body, x.tape()->body());
  }
  body = Scope::Deeper(body, Scope::BodyOf(x.var().scope()));
  Value variable = TapeNode::Make(x.var(), body, std::move(operation), /*is_tentative=*/false);
  RecordingScope::Admit(variable.tape());
  return variable;
}

}  // namespace tracejit::ad
