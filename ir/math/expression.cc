#include "ir/math/expression.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/math/emitter.h"

namespace tracejit::math {
namespace {

Expression FirstValue(absl::Span<const Operand> operands) {
  for (const Operand& operand : operands) {
    if (const Expression* value = operand.value()) return *value;
  }
  FailInternal("an op in a formula has only numbers as operands");
}

Expression Convert(Op op, Type type, Expression x) {
  return x.type() == type ? x
                          : Expression(x.emitter(), x.emitter().Primitive(op, type, {x.term()}));
}

// Horner's rule over every `stride`-th coefficient, of which there are two or more.
Expression Horner(Expression x, Coefficients coefficients, size_t stride) {
  size_t i = (coefficients.size() - 1) / stride * stride;
  Expression sum = Operand(coefficients[i]).Like(x);
  for (; i > 0; i -= stride) sum = Fma(sum, x, coefficients[i - stride]);
  return sum;
}

}  // namespace

Expression Operand::Like(Expression model) const {
  if (const Expression* own = value()) return *own;
  const double* real = std::get_if<double>(&content_);
  const Type type = model.type();
  const Bits bits =
      real != nullptr ? FromDouble(type, *real) : FromInt(type, std::get<int64_t>(content_));
  return {model.emitter(), model.emitter().Constant(type, bits)};
}

Expression Emit(Op op, absl::Span<const Operand> operands) {
  const Expression model = FirstValue(operands);
  std::array<Term, 3> terms;
  for (size_t i = 0; i < operands.size(); ++i) terms[i] = operands[i].Like(model).term();
  const Type type = IsComparison(op) ? Type::kBool : model.type();
  return {model.emitter(), model.emitter().Primitive(op, type, {terms.data(), operands.size()})};
}

Expression Select(Expression mask, const Operand& a, const Operand& b) {
  const Expression model = FirstValue({a, b});
  const std::array terms = {mask.term(), a.Like(model).term(), b.Like(model).term()};
  return {mask.emitter(), mask.emitter().Primitive(Op::kSelect, model.type(), terms)};
}

Expression Cast(Type type, Expression x) { return Convert(Op::kCast, type, x); }

Expression Bitcast(Type type, Expression x) { return Convert(Op::kBitcast, type, x); }

Expression Rarely(Expression condition, Expression usual, absl::FunctionRef<Expression()> slow) {
  Emitter& emitter = condition.emitter();
  const std::vector<Term> results =
      emitter.Rarely(condition.term(), {usual.term()}, [&] { return std::vector{slow().term()}; });
  return {emitter, results[0]};
}

Pair Rarely(Expression condition, const Pair& usual, absl::FunctionRef<Pair()> slow) {
  Emitter& emitter = condition.emitter();
  const std::vector<Term> results =
      emitter.Rarely(condition.term(), {usual.first.term(), usual.second.term()}, [&] {
        const auto [first, second] = slow();
        return std::vector{first.term(), second.term()};
      });
  return {{emitter, results[0]}, {emitter, results[1]}};
}

Expression FlipSign(Expression x, Expression source) {
  return FloatOf(BitsOf(x) ^ (BitsOf(source) & FormatOf(x).sign_bit()));
}

Expression Polynomial(Expression x, Coefficients coefficients) {
  if (coefficients.size() <= 8) return Horner(x, coefficients, 1);
  // Two chains halve the latency for one more multiplication. The two lowest terms stay out of
  // them, since they decide the rounding error.
  const Expression square = x * x;
  const Expression even = Horner(square, coefficients.subspan(2), 2);
  const Expression odd = Horner(square, coefficients.subspan(3), 2);
  return Fma(Fma(Fma(odd, x, even), x, coefficients[1]), x, coefficients[0]);
}

}  // namespace tracejit::math
