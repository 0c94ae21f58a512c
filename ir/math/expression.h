// Operators over an Emitter's terms, so that an expansion reads like its formula.
//
// Each operator emits exactly one primitive. A C++ number takes the type of the Expression beside
// it.

#ifndef IR_MATH_EXPRESSION_H_
#define IR_MATH_EXPRESSION_H_

#include <concepts>
#include <cstdint>
#include <limits>
#include <utility>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/math/emitter.h"

namespace tracejit::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

class Expression {
 public:
  Expression(Emitter& emitter, Term term) : emitter_(&emitter), term_(term) {}

  Emitter& emitter() const { return *emitter_; }
  Term term() const { return term_; }
  Type type() const { return term_.type; }

 private:
  Emitter* emitter_;
  Term term_;
};

using Pair = std::pair<Expression, Expression>;

// A Expression or a number. Of the operands of one op, at least one must be a Expression.
class Operand {
 public:
  Operand(Expression value) : content_(value) {}
  Operand(double number) : content_(number) {}
  Operand(std::integral auto number) : content_(static_cast<int64_t>(number)) {}

  const Expression* value() const { return std::get_if<Expression>(&content_); }
  // The Expression, or else the number as a constant with the type of `model`.
  Expression Like(Expression model) const;

 private:
  std::variant<Expression, double, int64_t> content_;
};

// Emits a primitive other than a conversion or kSelect.
Expression Emit(Op op, absl::Span<const Operand> operands);
Expression Select(Expression mask, const Operand& a, const Operand& b);
// These two emit nothing if `x` has the type already.
Expression Cast(Type type, Expression x);
Expression Bitcast(Type type, Expression x);

inline Expression operator-(Expression a) { return Emit(Op::kNeg, {a}); }
inline Expression operator~(Expression a) { return Emit(Op::kNot, {a}); }
inline Expression operator+(const Operand& a, const Operand& b) { return Emit(Op::kAdd, {a, b}); }
inline Expression operator-(const Operand& a, const Operand& b) { return Emit(Op::kSub, {a, b}); }
inline Expression operator*(const Operand& a, const Operand& b) { return Emit(Op::kMul, {a, b}); }
inline Expression operator/(const Operand& a, const Operand& b) { return Emit(Op::kDiv, {a, b}); }
inline Expression operator&(const Operand& a, const Operand& b) { return Emit(Op::kAnd, {a, b}); }
inline Expression operator|(const Operand& a, const Operand& b) { return Emit(Op::kOr, {a, b}); }
inline Expression operator^(const Operand& a, const Operand& b) { return Emit(Op::kXor, {a, b}); }
inline Expression operator<<(const Operand& a, const Operand& b) { return Emit(Op::kShl, {a, b}); }
inline Expression operator>>(const Operand& a, const Operand& b) { return Emit(Op::kShr, {a, b}); }
inline Expression operator==(const Operand& a, const Operand& b) { return Emit(Op::kEq, {a, b}); }
inline Expression operator!=(const Operand& a, const Operand& b) { return Emit(Op::kNe, {a, b}); }
inline Expression operator<(const Operand& a, const Operand& b) { return Emit(Op::kLt, {a, b}); }
inline Expression operator<=(const Operand& a, const Operand& b) { return Emit(Op::kLe, {a, b}); }
inline Expression operator>(const Operand& a, const Operand& b) { return b < a; }
inline Expression operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline Expression Abs(Expression x) { return Emit(Op::kAbs, {x}); }
inline Expression Sqrt(Expression x) { return Emit(Op::kSqrt, {x}); }
inline Expression Floor(Expression x) { return Emit(Op::kFloor, {x}); }
inline Expression Round(Expression x) { return Emit(Op::kRound, {x}); }
inline Expression Fma(const Operand& a, const Operand& b, const Operand& c) {
  return Emit(Op::kFma, {a, b, c});
}

// Emitter::Rarely for one result and for two. Equal `condition` and `usual` must imply an equal
// result of `slow`, even when operands are constants and the emitter folds them.
Expression Rarely(Expression condition, Expression usual, absl::FunctionRef<Expression()> slow);
Pair Rarely(Expression condition, const Pair& usual, absl::FunctionRef<Pair()> slow);

// The rest is for Float32 and Float64.

struct Format {
  int width;
  int fraction_bits;
  int bias;
  Type signed_type;
  // Adding this to a small number rounds it to an integer, which lands in the sum's lowest bits.
  double rounder;

  constexpr uint64_t sign_bit() const { return uint64_t{1} << (width - 1); }
  constexpr uint64_t exponent_unit() const { return uint64_t{1} << fraction_bits; }
};

inline bool IsSingle(Expression x) { return x.type() == Type::kFloat32; }

inline Format FormatOf(Expression x) {
  return IsSingle(x) ? Format{32, 23, 127, Type::kInt32, 0x1.8p23}
                     : Format{64, 52, 1023, Type::kInt64, 0x1.8p52};
}

// The one of two numbers that is meant for the type of `x`.
inline double ForType(Expression x, double single, double wide) {
  return IsSingle(x) ? single : wide;
}

inline Expression BitsOf(Expression x) { return Bitcast(UnsignedLike(x.type()), x); }
inline Expression SignedBitsOf(Expression x) { return Bitcast(FormatOf(x).signed_type, x); }
inline Expression FloatOf(Expression bits) {
  return Bitcast(SizeOf(bits.type()) == 4 ? Type::kFloat32 : Type::kFloat64, bits);
}

// These keep a NaN, and are one instruction each, unlike kMin and kMax.
inline Expression AtMost(Expression x, double limit) { return Select(limit < x, limit, x); }
inline Expression AtLeast(Expression x, double limit) { return Select(x < limit, limit, x); }

// Negates `x` where the top bit of `source`, of any type with the same size, is set.
Expression FlipSign(Expression x, Expression source);

// The sum of coefficients[i] x^i.
using Coefficients = absl::Span<const double>;
Expression Polynomial(Expression x, Coefficients coefficients);
inline Expression Polynomial(Expression x, Coefficients single, Coefficients wide) {
  return Polynomial(x, IsSingle(x) ? single : wide);
}

}  // namespace tracejit::math

#endif  // IR_MATH_EXPRESSION_H_
