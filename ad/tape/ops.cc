#include "ad/tape/ops.h"

#include <utility>

#include "ad/tape/record.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

template <typename... Values>
Value Result(Op op, Var result, const Values&... operands) {
  if (((operands.tape() == nullptr) && ...)) return result;
  return RecordElementwise(op, std::move(result), {&operands...});
}

}  // namespace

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
