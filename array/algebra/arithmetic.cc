#include "array/algebra/arithmetic.h"

#include <algorithm>

#include "ad/tape/ops.h"
#include "array/algebra/hypercomplex.h"
#include "array/algebra/matrix.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/elementwise.h"
#include "array/core/gradient.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

// Repeated squaring loses about one unit in the last place for each factor.
constexpr uint64_t kLargestUnrolledPower = 64;

bool IsMatrix(const Array& a) { return a.type().kind() == Kind::kMatrix; }

bool IsScale(const Array& a) {
  return a.type().is_number() || (a.type().is_flat() && a.type().is_jit());
}

ad::Value IntegerCopySign(absl::Span<const ad::Value> x) {
  const ad::Value magnitude = ad::Apply(Op::kAbs, x[0]);
  return ad::Select(x[1] < 0, -magnitude, magnitude);
}

// `special` with each of its components multiplied or divided by `factor`.
ArrayRef Scale(Op op, const Array& special, const Array& factor) {
  const ArrayType& type = Promote(Name(op), special.type(), factor.type());
  return Zip(Name(op), type, {Coerce(special, type).get(), Coerce(factor, type.leaf()).get()},
             [op](absl::Span<const ad::Value> x) { return ad::Apply(op, x[0], x[1]); });
}

ArrayRef IntegerDivision(Op op, const char* symbol, const Array& a, const Array& b) {
  const ArrayType& type = Promote(Name(op), a.type(), b.type());
  if (!IsInteger(type.element())) {
    Fail(ErrorKind::kType, "tracejit: `", symbol, "` needs integers, not a ", type.name(),
         ". For floats, use ", op == Op::kMod ? "mod()." : "`/` and floor().");
  }
  if (type.is_jit() || IsUnsignedInt(type.element())) return Apply(op, a, b);
  return Zip(Name(op), type, {Coerce(a, type).get(), Coerce(b, type).get()},
             [op](absl::Span<const ad::Value> x) {
               const ad::Value rest = x[0] % x[1];
               const ad::Value rounded_up = ~ad::Equal(rest, 0) & ((rest ^ x[1]) < 0);
               if (op == Op::kMod) return ad::Select(rounded_up, rest + x[1], rest);
               return x[0] / x[1] - ad::Cast(rounded_up, rest.type());
             });
}

// `count` is 1 or more.
ArrayRef RepeatedProduct(const Array& base, uint64_t count) {
  ArrayRef result;
  for (ArrayRef factor = Coerce(base, base.type());; factor = Multiply(*factor, *factor)) {
    if (count % 2 == 1) result = result ? Multiply(*result, *factor) : factor;
    count /= 2;
    if (count == 0) return result;
  }
}

bool IsOnTape(const Array& array) {
  bool found = false;
  ForEachLeaf(array, [&](const Array& leaf) { found |= leaf.value.tape() != nullptr; });
  return found;
}

}  // namespace

ArrayRef Unary(Op op, const Array& a) {
  const ArrayType& type = a.type();
  if (!IsIn(type.element(), Info(op).types)) {
    Fail(ErrorKind::kRuntime, CallText(Name(op)), ": a ", type.name(),
         " is not supported. Cast it to ", Info(op).types == kFloats ? "a float" : "an integer",
         " type first.");
  }
  if (IsMatrix(a)) return op == Op::kRcp ? Inverse(a) : Apply(op, a);
  return type.is_special() ? HypercomplexFunction(op, a) : Apply(op, a);
}

ArrayRef Binary(absl::string_view call, Op op, const ArrayType& type, const Array& a,
                const Array& b) {
  if (IsInteger(type.element())) {
    if (op == Op::kFMin) op = Op::kMin;
    if (op == Op::kFMax) op = Op::kMax;
    if (op == Op::kCopySign) {
      return Zip(call, type, {Coerce(a, type).get(), Coerce(b, type).get()}, &IntegerCopySign);
    }
  }
  const bool needs_reals = op == Op::kLogAddExp && type.kind() != Kind::kMatrix;
  if (!IsIn(type.element(), Info(op).types) || (needs_reals && type.is_special())) {
    Fail(ErrorKind::kRuntime, call, ": a ", type.name(), " is not supported. Cast it first.");
  }
  return Apply(op, a, b);
}

ArrayRef Multiply(const Array& a, const Array& b) {
  if (!a.type().is_special() && !b.type().is_special()) return Apply(Op::kMul, a, b);
  if (IsScale(b)) return Scale(Op::kMul, a, b);
  if (IsScale(a)) return Scale(Op::kMul, b, a);
  if (IsMatrix(a) || IsMatrix(b)) return MatrixProduct(a, b);
  const ArrayType& type = Promote("mul", a.type(), b.type());
  return HypercomplexProduct(*Coerce(a, type), *Coerce(b, type));
}

ArrayRef MultiplyAdd(const Array& a, const Array& b, const Array& c) {
  if (a.type().is_special() || b.type().is_special() || c.type().is_special()) {
    return Apply(Op::kAdd, *Multiply(a, b), c);
  }
  return Apply(Op::kFma, a, b, c);
}

ArrayRef Divide(const Array& a, const Array& b) {
  if (!IsFloat(std::max(a.type().element(), b.type().element()))) {
    Fail(ErrorKind::kType, "tracejit: `/` needs floats, not a ", a.type().name(), " and a ",
         b.type().name(), ". Use `//`, or cast one of them to a float type.");
  }
  if (b.type().is_special()) {
    if (IsMatrix(a) || IsMatrix(b)) return Multiply(a, *Unary(Op::kRcp, b));
    const ArrayType& type = Promote("div", a.type(), b.type());
    return HypercomplexQuotient(*Coerce(a, type), *Coerce(b, type));
  }
  if (!a.type().is_special()) return Apply(Op::kDiv, a, b);
  if (IsScale(b)) return Scale(Op::kDiv, a, b);
  if (!IsMatrix(a)) return Divide(a, *Coerce(b, Promote("div", a.type(), b.type())));
  return Multiply(a, *Apply(Op::kRcp, *WithElement(b, a.type().element())));
}

ArrayRef Quotient(const Array& a, const Array& b) { return IntegerDivision(Op::kDiv, "//", a, b); }
ArrayRef Remainder(const Array& a, const Array& b) { return IntegerDivision(Op::kMod, "%", a, b); }

ArrayRef And(const Array& a, const Array& b) {
  if (b.type().element() != Type::kBool || a.type().element() == Type::kBool) {
    return Apply(Op::kAnd, a, b);
  }
  return Select(b, a, *Zeros(ArrayType::Number(a.type().element())));
}

ArrayRef Order(Op op, const Array& a, const Array& b) {
  const ArrayType& type = Promote(Name(op), a.type(), b.type());
  if (type.is_special()) {
    Fail(ErrorKind::kRuntime, "tracejit: values of ", type.name(),
         " have no order. Compare their `array` instead.");
  }
  return Apply(op, type.element() == Type::kBool ? *WithElement(a, Type::kUInt8) : a, b);
}

ArrayRef Power(const Array& base, const Array& exponent) {
  const ArrayType& type = Promote("power", base.type(), exponent.type());
  if (!IsFloat(type.element())) {
    Fail(ErrorKind::kRuntime, "tracejit.power(): a ", base.type().name(),
         " takes only a Python integer as its exponent. Cast it to a float type first.");
  }
  if (type.kind() == Kind::kMatrix) {
    const ArrayType& plain = type.plain();
    return Convert(*Apply(Op::kPow, *Coerce(base, plain), *Coerce(exponent, plain)), type);
  }
  if (!type.is_special()) return Apply(Op::kPow, base, exponent);
  return HypercomplexPower(*Coerce(base, type), *Coerce(exponent, type));
}

ArrayRef IntegerPower(const Array& base, int64_t exponent) {
  const ArrayType& type = base.type();
  const bool is_float = IsFloat(type.element());
  if (exponent < 0 && !is_float) {
    Fail(ErrorKind::kRuntime, "tracejit.power(): a ", type.name(),
         " has no negative power, such as ", exponent, ". Cast it to a float type first.");
  }
  if (exponent == 0) {
    const ArrayRef zeros = Full(type, 0, ShapeOf(base));
    return Apply(Op::kAdd, *zeros, *Constant(ArrayType::Number(type.element()), 1));
  }
  if (exponent == 1) return Multiply(base, *Constant(ArrayType::Number(type.element()), 1));
  uint64_t count = exponent < 0 ? -static_cast<uint64_t>(exponent) : exponent;
  if (is_float && !type.is_special() && count > kLargestUnrolledPower) {
    const ArrayType& number = ArrayType::Number(type.element());
    const ArrayRef even = Constant(number, static_cast<double>(exponent - exponent % 2));
    // An odd exponent may be even after rounding, which would lose the sign.
    const ArrayRef result = Apply(Op::kPow, base, *even);
    return exponent % 2 == 0 ? result : Apply(exponent > 0 ? Op::kMul : Op::kDiv, *result, base);
  }
  if (exponent > 0) return RepeatedProduct(base, count);
  if (type.element() == Type::kFloat16)
    return WithElement(*IntegerPower(*WithElement(base, Type::kFloat32), exponent), Type::kFloat16);
  ArrayRef result = Unary(Op::kRcp, *RepeatedProduct(base, count));
  if (count == 1 || IsMatrix(base) || !IsOnTape(*result)) return result;
  // That is the more accurate value, but its derivative would square the result, and overflow.
  return ReplaceGrad("power", *result, *RepeatedProduct(*Unary(Op::kRcp, base), count));
}

}  // namespace tracejit::array
