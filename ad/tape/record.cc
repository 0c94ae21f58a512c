#include "ad/tape/record.h"

#include <utility>

#include "ad/tape/recording.h"

namespace tracejit::ad {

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

Value NewVariable(const Value& x, Scope* body, bool is_watched) {
  Operation operation;
  operation.is_watched = is_watched;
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
