// Elementwise operations on differentiable values, under the rules of ir/trace/builder.h.

#ifndef AD_TAPE_OPS_H_
#define AD_TAPE_OPS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::ad {

// `result` as the value of an elementwise op, on the tape if an operand is recorded.
Value RecordElementwise(Op op, Var result, absl::Span<const Value* const> operands);

Value Apply(Op op, const Value& a);
Value Apply(Op op, const Value& a, const Value& b);
Value Apply(Op op, const Value& a, const Value& b, const Value& c);
Value Cast(const Value& a, Type type);
Value Bitcast(const Value& a, Type type);
Value Broadcast(const Value& a, Extent width);

// The contents of `primal` with the derivative of `source`. Either may have width 1.
Value ReplaceGrad(const Value& primal, const Value& source);

// A literal of width 1, with the type and backend of `like`.
Value Like(const Value& like, double value);

inline Value Select(const Value& mask, const Value& a, const Value& b) {
  return Apply(Op::kSelect, mask, a, b);
}
inline Value operator-(const Value& a) { return Apply(Op::kNeg, a); }
inline Value operator~(const Value& a) { return Apply(Op::kNot, a); }
inline Value Equal(const Value& a, const Value& b) { return Apply(Op::kEq, a, b); }
inline Value Equal(const Value& a, double b) { return Equal(a, Like(a, b)); }

#define TRACEJIT_OPERATOR(symbol, expression)                                            \
  inline Value operator symbol(const Value& a, const Value& b) { return expression; }    \
  inline Value operator symbol(const Value& a, double b) { return a symbol Like(a, b); } \
  inline Value operator symbol(double a, const Value& b) { return Like(b, a) symbol b; }

TRACEJIT_OPERATOR(+, Apply(Op::kAdd, a, b))
TRACEJIT_OPERATOR(-, Apply(Op::kSub, a, b))
TRACEJIT_OPERATOR(*, Apply(Op::kMul, a, b))
TRACEJIT_OPERATOR(/, Apply(Op::kDiv, a, b))
TRACEJIT_OPERATOR(%, Apply(Op::kMod, a, b))
TRACEJIT_OPERATOR(&, Apply(Op::kAnd, a, b))
TRACEJIT_OPERATOR(|, Apply(Op::kOr, a, b))
TRACEJIT_OPERATOR(^, Apply(Op::kXor, a, b))
TRACEJIT_OPERATOR(<<, Apply(Op::kShl, a, b))
TRACEJIT_OPERATOR(>>, Apply(Op::kShr, a, b))
TRACEJIT_OPERATOR(<, Apply(Op::kLt, a, b))
TRACEJIT_OPERATOR(<=, Apply(Op::kLe, a, b))
TRACEJIT_OPERATOR(>, Apply(Op::kLt, b, a))
TRACEJIT_OPERATOR(>=, Apply(Op::kLe, b, a))

#undef TRACEJIT_OPERATOR

}  // namespace tracejit::ad

#endif  // AD_TAPE_OPS_H_
