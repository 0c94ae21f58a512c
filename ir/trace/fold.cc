#include "ir/trace/fold.h"

#include <array>

#include "ir/base/flags.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/math/expand.h"

namespace tracejit::trace {
namespace {

Folded Operand(int position) { return {Folded::Kind::kOperand, static_cast<Bits>(position)}; }
Folded Constant(Bits bits) { return {Folded::Kind::kLiteral, bits}; }

Folded FoldSelect(const Var& mask, const Var& a, const Var& b) {
  if (mask.is_literal()) return Operand(mask.literal() != 0 ? 1 : 2);
  if (a == b || (a.is_literal() && b.Is(a.literal()))) return Operand(1);
  if (a.type() == Type::kBool && a.Is(1) && b.Is(0)) return Operand(0);
  return {};
}

// `literal` is operand number `position` of a binary op.
Folded FoldBinary(Op op, const Var& literal, int position) {
  const Type type = literal.type();
  const Bits bits = literal.literal();
  const Folded other = Operand(1 - position);
  const bool loose = !IsFloat(type) || HasFlag(Flag::kFastMath);
  switch (op) {
    case Op::kAdd: return bits == 0 && loose ? other : Folded();
    case Op::kSub:
    case Op::kShl:
    case Op::kShr: return bits == 0 && position == 1 ? other : Folded();
    case Op::kMul:
      if (bits == 0) return loose ? Constant(0) : Folded();
      return bits == FromInt(type, 1) ? other : Folded();
    case Op::kScale:
    case Op::kScale2:
      if (bits == 0 && (position == 0 || op == Op::kScale2)) return Constant(0);
      return bits == FromInt(type, 1) ? other : Folded();
    case Op::kDiv: return position == 1 && bits == FromInt(type, 1) ? other : Folded();
    case Op::kAnd:
      return bits == 0 ? Constant(0) : bits == Identity(ReduceOp::kAnd, type) ? other : Folded();
    case Op::kOr:
      return bits == 0 ? other : bits == Identity(ReduceOp::kAnd, type) ? Constant(bits) : Folded();
    case Op::kXor: return bits == 0 ? other : Folded();
    default: return {};
  }
}

}  // namespace

Folded Fold(const NodeSpec& spec, absl::Span<const Var* const> operands) {
  if (spec.op == Op::kSelect || spec.op == Op::kMerge) {
    return FoldSelect(*operands[0], *operands[1], *operands[2]);
  }

  std::array<Bits, 3> bits = {};
  size_t literals = 0;
  for (; literals < operands.size() && operands[literals]->is_literal(); ++literals) {
    bits[literals] = operands[literals]->literal();
  }
  if (literals == operands.size()) {
    return Constant(
        math::Evaluate(spec.op, operands[0]->type(), spec.type, bits[0], bits[1], bits[2]));
  }

  if (operands.size() == 2) {
    const int position = operands[0]->is_literal() ? 0 : 1;
    return FoldBinary(spec.op, *operands[position], position);
  }
  if (spec.op == Op::kScaleAdd && operands[0]->Is(0)) return Operand(2);
  if (spec.op == Op::kFma && HasFlag(Flag::kFastMath) &&
      (operands[0]->Is(0) || operands[1]->Is(0))) {
    return Operand(2);
  }
  return {};
}

}  // namespace tracejit::trace
