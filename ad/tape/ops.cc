#include "ad/tape/ops.h"

#include <utility>

#include "ad/tape/partials.h"
#include "ad/tape/record.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

bool IsStepFunction(Op op) {
  return op == Op::kFloor || op == Op::kCeil || op == Op::kRound || op == Op::kTrunc;
}

template <typename... Values>
Value Result(Op op, Var result, const Values&... operands) {
  if (((operands.tape() == nullptr) && ...)) return result;
  return RecordElementwise(op, std::move(result), {&operands...});
}

}  // namespace

Value RecordElementwise(Op op, Var result, absl::Span<const Value* const> operands) {
  if (!IsFloat(result.type()) || IsStepFunction(op)) return result;
  const auto is_differentiable = [op](size_t i) { return op != Op::kCopySign || i == 0; };
  unsigned needed = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]->tape() != nullptr && is_differentiable(i)) needed |= PrimalsNeeded(op, i);
  }
  NodeBuilder builder(Operation::Kind::kElementwise);
  builder.operation().op = op;
  for (size_t i = 0; i < operands.size(); ++i) {
    builder.AddOperand(*operands[i], (needed >> i & 1) != 0 ? operands[i]->var() : Var(),
                       is_differentiable(i));
  }
  if (!builder.has_edges()) return result;
  if ((needed & kNeedsResult) != 0) builder.operation().result = result;
  return std::move(builder).Finish(std::move(result));
}

Value Apply(Op op, const Value& a) { return Result(op, trace::Apply(op, a.var()), a); }

Value Apply(Op op, const Value& a, const Value& b) {
  return Result(op, trace::Apply(op, a.var(), b.var()), a, b);
}

Value Apply(Op op, const Value& a, const Value& b, const Value& c) {
  return Result(op, trace::Apply(op, a.var(), b.var(), c.var()), a, b, c);
}

Value Cast(const Value& a, Type type) {
  return a.type() == type ? a : Result(Op::kCast, trace::Cast(a.var(), type), a);
}

Value Bitcast(const Value& a, Type type) {
  return a.type() == type ? a : Value(trace::Bitcast(a.var(), type));
}

Value Broadcast(const Value& a, Extent width) {
  return a.free_width() == width.count() ? a
                                         : Result(Op::kCopy, trace::Broadcast(a.var(), width), a);
}

Value ReplaceGrad(const Value& primal, const Value& source) {
  const Var& like = source.var();
  const uint32_t width = trace::LaneSpec("replace_grad", {&primal.var(), &like}).width;
  return Result(Op::kCast, trace::Broadcast(primal.var(), Extent::Free(width)), source);
}

Value Like(const Value& like, double value) { return trace::LiteralLike(like.var(), value); }

}  // namespace tracejit::ad
