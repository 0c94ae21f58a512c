#include "ir/math/expand.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/math/emitter.h"
#include "ir/math/exponential.h"
#include "ir/math/expression.h"
#include "ir/math/logarithm.h"
#include "ir/math/logistic.h"
#include "ir/math/power.h"
#include "ir/math/special.h"
#include "ir/math/trigonometric.h"

namespace tracejit::math {
namespace {

// An op of one operand ignores `b`.
Expression ExpandComposite(Op op, Expression a, Expression b) {
  switch (op) {
    case Op::kRcp: return 1 / a;
    case Op::kRsqrt: return 1 / Sqrt(a);
    case Op::kCbrt: return Cbrt(a);
    case Op::kExp: return Exp(a);
    case Op::kExp2: return Exp2(a);
    case Op::kLog: return Log(a);
    case Op::kLog2: return Log2(a);
    case Op::kSin: return Sin(a);
    case Op::kCos: return Cos(a);
    case Op::kTan: return Tan(a);
    case Op::kAsin: return Asin(a);
    case Op::kAcos: return Acos(a);
    case Op::kAtan: return Atan(a);
    case Op::kSinh: return Sinh(a);
    case Op::kCosh: return Cosh(a);
    case Op::kTanh: return Tanh(a);
    case Op::kAsinh: return Asinh(a);
    case Op::kAcosh: return Acosh(a);
    case Op::kAtanh: return Atanh(a);
    case Op::kErf: return Erf(a);
    case Op::kErfinv: return Erfinv(a);
    case Op::kLgamma: return Lgamma(a);
    case Op::kLog1p: return Log1p(a);
    case Op::kExpm1: return Expm1(a);
    case Op::kErfc: return Erfc(a);
    case Op::kDigamma: return Digamma(a);
    case Op::kSigmoid: return Sigmoid(a);
    case Op::kSoftplus: return Softplus(a);
    case Op::kLogAddExp: return LogAddExp(a, b);
    case Op::kAtan2: return Atan2(a, b);
    case Op::kPow: return Pow(a, b);
    case Op::kCopySign: return FlipSign(Abs(a), b);
    case Op::kFMin: return Select(b != b, a, Select(a < b, a, b));
    case Op::kFMax: return Select(b != b, a, Select(a > b, a, b));
    case Op::kScale: return Select(a == 0, 0, a * b);
    case Op::kScale2: return Select((a == 0) | (b == 0), 0, a * b);
    default: FailInternal(Name(op), " has no expansion");
  }
}

Expression ScaleAdd(Expression a, Expression b, Expression c) {
  return Select(a == 0, c, Fma(a, b, c));
}

// Drops the bits that Float32 lacks, and sets the last one kept if any was set. Rounding the result
// to Float16 gives what rounding `x` would.
Expression RoundToOddSingle(Expression x) {
  constexpr uint64_t kDropped = (uint64_t{1} << 29) - 1;
  const Expression bits = BitsOf(x);
  return FloatOf((bits | ((bits & kDropped) + kDropped)) & ~kDropped);
}

Expression ExpandCast(Type type, Expression x) {
  if (x.type() == type) return x;
  if (type == Type::kFloat16 && x.type() == Type::kFloat64) x = RoundToOddSingle(x);
  // Integers need no such care: one that Float32 has to round overflows Float16 anyway.
  if (type == Type::kFloat16 || x.type() == Type::kFloat16) x = Cast(Type::kFloat32, x);
  return Cast(type, x);
}

// Computes each op at once. A term's id is its bits.
class Evaluator final : public Emitter {
 public:
  Term Constant(Type type, Bits bits) override { return {bits, type}; }

  Term Primitive(Op op, Type type, absl::Span<const Term> operands) override {
    const auto bits = [&](size_t i) { return i < operands.size() ? operands[i].id : 0; };
    return {ApplyPrimitive(op, operands.back().type, type, bits(0), bits(1), bits(2)), type};
  }

  std::vector<Term> Rarely(Term condition, absl::Span<const Term> usual,
                           absl::FunctionRef<std::vector<Term>()> slow) override {
    return condition.id != 0 ? slow() : std::vector<Term>(usual.begin(), usual.end());
  }
};

}  // namespace

Term Expand(Emitter& emitter, Op op, Type type, absl::Span<const Term> operands) {
  if (!IsElementwise(op) || operands.size() != Info(op).arity ||
      !IsIn(operands.back().type, Info(op).types)) {
    FailInternal("cannot expand ", Name(op), " of ", operands.size(), " operands to ", Name(type));
  }
  if (op == Op::kCast) return ExpandCast(type, {emitter, operands[0]}).term();
  if (operands[0].type == Type::kFloat16 && op != Op::kBitcast) {
    std::array<Term, 3> wide;
    for (size_t i = 0; i < operands.size(); ++i) {
      wide[i] = Cast(Type::kFloat32, {emitter, operands[i]}).term();
    }
    const Type wide_type = IsComparison(op) ? Type::kBool : Type::kFloat32;
    const Term result = Expand(emitter, op, wide_type, {wide.data(), operands.size()});
    return Cast(type, {emitter, result}).term();
  }
  if (Info(op).kind == OpKind::kPrimitive) return emitter.Primitive(op, type, operands);
  if (op == Op::kScaleAdd) {
    return ScaleAdd({emitter, operands[0]}, {emitter, operands[1]}, {emitter, operands[2]}).term();
  }
  return ExpandComposite(op, {emitter, operands.front()}, {emitter, operands.back()}).term();
}

Bits Evaluate(Op op, Type type, Type result, Bits a, Bits b, Bits c) {
  if (Info(op).kind != OpKind::kComposite) return ApplyPrimitive(op, type, result, a, b, c);
  Evaluator evaluator;
  const std::array<Term, 3> operands = {{{a, type}, {b, type}, {c, type}}};
  return Expand(evaluator, op, type, {operands.data(), Info(op).arity}).id;
}

}  // namespace tracejit::math
