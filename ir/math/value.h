// Operators over an Emitter's terms, so that an expansion reads like its formula.
//
// Each operator emits exactly one primitive. A C++ number takes the type of the Value beside it.

#ifndef IR_MATH_VALUE_H_
#define IR_MATH_VALUE_H_

#include <concepts>
#include <cstdint>
#include <limits>
#include <utility>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/math/emitter.h"
#include "ir/op.h"
#include "ir/type.h"

namespace tracejit::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

class Value {
 public:
  Value(Emitter& emitter, Term term) : emitter_(&emitter), term_(term) {}

  Emitter& emitter() const { return *emitter_; }
  Term term() const { return term_; }
  Type type() const { return term_.type; }

 private:
  Emitter* emitter_;
  Term term_;
};

using Pair = std::pair<Value, Value>;

// A Value or a number. Of the operands of one op, at least one must be a Value.
class Operand {
 public:
  Operand(Value value) : content_(value) {}
  Operand(double number) : content_(number) {}
  Operand(std::integral auto number) : content_(static_cast<int64_t>(number)) {}

  const Value* value() const { return std::get_if<Value>(&content_); }
  // The Value, or else the number as a constant with the type of `model`.
  Value Like(Value model) const;

 private:
  std::variant<Value, double, int64_t> content_;
};

// Emits a primitive other than a conversion or kSelect.
Value Emit(Op op, absl::Span<const Operand> operands);
Value Select(Value mask, const Operand& a, const Operand& b);
// These two emit nothing if `x` has the type already.
Value Cast(Type type, Value x);
Value Bitcast(Type type, Value x);

inline Value operator-(Value a) { return Emit(Op::kNeg, {a}); }
inline Value operator~(Value a) { return Emit(Op::kNot, {a}); }
inline Value operator+(const Operand& a, const Operand& b) { return Emit(Op::kAdd, {a, b}); }
inline Value operator-(const Operand& a, const Operand& b) { return Emit(Op::kSub, {a, b}); }
inline Value operator*(const Operand& a, const Operand& b) { return Emit(Op::kMul, {a, b}); }
inline Value operator/(const Operand& a, const Operand& b) { return Emit(Op::kDiv, {a, b}); }
inline Value operator&(const Operand& a, const Operand& b) { return Emit(Op::kAnd, {a, b}); }
inline Value operator|(const Operand& a, const Operand& b) { return Emit(Op::kOr, {a, b}); }
inline Value operator^(const Operand& a, const Operand& b) { return Emit(Op::kXor, {a, b}); }
inline Value operator<<(const Operand& a, const Operand& b) { return Emit(Op::kShl, {a, b}); }
inline Value operator>>(const Operand& a, const Operand& b) { return Emit(Op::kShr, {a, b}); }
inline Value operator==(const Operand& a, const Operand& b) { return Emit(Op::kEq, {a, b}); }
inline Value operator!=(const Operand& a, const Operand& b) { return Emit(Op::kNe, {a, b}); }
inline Value operator<(const Operand& a, const Operand& b) { return Emit(Op::kLt, {a, b}); }
inline Value operator<=(const Operand& a, const Operand& b) { return Emit(Op::kLe, {a, b}); }
inline Value operator>(const Operand& a, const Operand& b) { return b < a; }
inline Value operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline Value Abs(Value x) { return Emit(Op::kAbs, {x}); }
inline Value Sqrt(Value x) { return Emit(Op::kSqrt, {x}); }
inline Value Floor(Value x) { return Emit(Op::kFloor, {x}); }
inline Value Round(Value x) { return Emit(Op::kRound, {x}); }
inline Value Fma(const Operand& a, const Operand& b, const Operand& c) {
  return Emit(Op::kFma, {a, b, c});
}

// Emitter::Rarely for one result and for two. Equal `condition` and `usual` must imply an equal
// result of `slow`, even when operands are constants and the emitter folds them.
Value Rarely(Value condition, Value usual, absl::FunctionRef<Value()> slow);
Pair Rarely(Value condition, const Pair& usual, absl::FunctionRef<Pair()> slow);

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

inline bool IsSingle(Value x) { return x.type() == Type::kFloat32; }

inline Format FormatOf(Value x) {
  return IsSingle(x) ? Format{32, 23, 127, Type::kInt32, 0x1.8p23}
                     : Format{64, 52, 1023, Type::kInt64, 0x1.8p52};
}

// The one of two numbers that is meant for the type of `x`.
inline double ForType(Value x, double single, double wide) { return IsSingle(x) ? single : wide; }

inline Value BitsOf(Value x) { return Bitcast(UnsignedLike(x.type()), x); }
inline Value SignedBitsOf(Value x) { return Bitcast(FormatOf(x).signed_type, x); }
inline Value FloatOf(Value bits) {
  return Bitcast(SizeOf(bits.type()) == 4 ? Type::kFloat32 : Type::kFloat64, bits);
}

// These keep a NaN, and are one instruction each, unlike kMin and kMax.
inline Value AtMost(Value x, double limit) { return Select(limit < x, limit, x); }
inline Value AtLeast(Value x, double limit) { return Select(x < limit, limit, x); }

// Negates `x` where the top bit of `source`, of any type with the same size, is set.
Value FlipSign(Value x, Value source);

// The sum of coefficients[i] x^i.
using Coefficients = absl::Span<const double>;
Value Polynomial(Value x, Coefficients coefficients);
inline Value Polynomial(Value x, Coefficients single, Coefficients wide) {
  return Polynomial(x, IsSingle(x) ? single : wide);
}

}  // namespace tracejit::math

#endif  // IR_MATH_VALUE_H_
