#include "array/algebra/term.h"

#include <cmath>
#include <initializer_list>
#include <utility>

#include "ad/tape/recording.h"
#include "array/algebra/arithmetic.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/elementwise.h"
#include "array/core/gradient.h"
#include "array/tensor/norm.h"
#include "array/tensor/reduce.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

double NumberIn(const Array& leaf) {
  const Var& var = leaf.value.var();
  return var.type() == Type::kBool ? static_cast<double>(var.literal())
                                   : ToDouble(var.type(), var.literal());
}

TypeClass WiderClass(TypeClass a, TypeClass b) {
  if (a == kFloats || b == kFloats) return kFloats;
  return a == kInts || b == kInts ? kInts : kBools;
}

// The type in which an operation is done. At least one of `terms` is an array.
const ArrayType& CommonType(absl::string_view call, std::initializer_list<const Term*> terms) {
  const ArrayType* type = nullptr;
  TypeClass numbers = kBools;
  for (const Term* term : terms) {
    if (const ArrayRef& array = term->array()) {
      type = type == nullptr ? &array->type() : &Promote(call, *type, array->type());
    } else {
      numbers = WiderClass(numbers, term->number_class());
    }
  }
  if (numbers == kFloats && !IsFloat(type->element())) return type->WithElement(Type::kFloat32);
  if (numbers == kInts && type->element() == Type::kBool) return type->WithElement(Type::kInt32);
  return *type;
}

// An array stays as it is, and a number becomes one value, which scales a special type.
ArrayRef OperandOf(const ArrayType& type, const Term& term) {
  if (term.array()) return term.array();
  const bool traced = type.is_jit() && !type.is_tensor();
  return Constant(traced ? type.leaf() : ArrayType::Number(type.element()), term.number());
}

const Array& RequireArray(absl::string_view call, const Term& term) {
  if (!term.array()) Fail(ErrorKind::kType, CallText(call), ": needs an array, not a number.");
  return *term.array();
}

bool IsMatrix(const Term& term) {
  return term.array() && term.array()->type().kind() == Kind::kMatrix;
}

// In the elements in which a number of that class is computed.
ArrayRef AsScalar(const Term& number, TypeClass number_class) {
  const Type element = number_class == kFloats ? Type::kFloat64
                       : number_class == kInts ? Type::kInt64
                                               : Type::kBool;
  return Constant(ArrayType::Number(element), number.number());
}

Term ApplyToNumbers(Op op, const Term& a, const Term& b) {
  const double x = a.number();
  const double y = b.number();
  const TypeClass wider = WiderClass(a.number_class(), b.number_class());
  switch (op) {
    case Op::kAdd: return {x + y, wider};
    case Op::kSub: return {x - y, wider};
    case Op::kMul: return {x * y, wider};
    case Op::kDiv: return x / y;
    case Op::kAtan2: return std::atan2(x, y);
    case Op::kMin: return {x < y || std::isnan(x) ? x : y, wider};
    case Op::kMax: return {x < y || std::isnan(y) ? y : x, wider};
    default: break;
  }
  const TypeClass common = Info(op).types == kFloats ? kFloats : wider;
  const ArrayRef left = AsScalar(a, common);
  return Binary(CallText(Name(op)), op, left->type(), *left, *AsScalar(b, common));
}

}  // namespace

Term::Term(ArrayRef array) {
  const ArrayType& type = array->type();
  if (type.is_number() && !IsInteger(type.element())) {
    number_ = NumberIn(*array);
    class_ = IsFloat(type.element()) ? kFloats : kBools;
  } else {
    array_ = std::move(array);
  }
}

ArrayRef Term::As(const ArrayType& type) const {
  if (array_) return Convert(*array_, type);
  if (type.is_leaf()) return Constant(type, number_);
  return Convert(*OperandOf(type, *this), type);
}

ArrayRef Assemble(const ArrayType& type, absl::Span<const Term> entries) {
  return Generate(type, entries.size(), [&](size_t i) { return entries[i].As(type.child()); });
}

HostFunction HostFunctionOf(Op op) {
  switch (op) {
    case Op::kRcp: return [](double x) { return 1 / x; };
    case Op::kRsqrt: return [](double x) { return 1 / std::sqrt(x); };
    case Op::kRound: return &::nearbyint;
    case Op::kSqrt: return &::sqrt;
    case Op::kCbrt: return &::cbrt;
    case Op::kFloor: return &::floor;
    case Op::kCeil: return &::ceil;
    case Op::kTrunc: return &::trunc;
    case Op::kExp: return &::exp;
    case Op::kExp2: return &::exp2;
    case Op::kLog: return &::log;
    case Op::kLog2: return &::log2;
    case Op::kSin: return &::sin;
    case Op::kCos: return &::cos;
    case Op::kTan: return &::tan;
    case Op::kAsin: return &::asin;
    case Op::kAcos: return &::acos;
    case Op::kAtan: return &::atan;
    case Op::kSinh: return &::sinh;
    case Op::kCosh: return &::cosh;
    case Op::kTanh: return &::tanh;
    case Op::kAsinh: return &::asinh;
    case Op::kAcosh: return &::acosh;
    case Op::kAtanh: return &::atanh;
    case Op::kErf: return &::erf;
    case Op::kErfc: return &::erfc;
    case Op::kLog1p: return &::log1p;
    case Op::kExpm1: return &::expm1;
    case Op::kLgamma: return &::lgamma;
    default: return nullptr;
  }
}

Term Apply(Op op, const Term& a) {
  const HostFunction function = HostFunctionOf(op);
  if (!a.array()) {
    if (function != nullptr) return function(a.number());
    if (op == Op::kNeg) return {-a.number(), a.number_class()};
    return Unary(op, *AsScalar(a, Info(op).types == kFloats ? kFloats : a.number_class()));
  }
  const ArrayType& type = a.array()->type();
  const bool holds_floats =
      type.kind() == Kind::kVector && type.leaf().is_number() && IsFloat(type.element());
  if (function == nullptr || !holds_floats) return Unary(op, *a.array());
  // The C library takes the entries one by one faster than the constant folder does.
  return MapLeaves(*a.array(), type, [&](Array& leaf) {
    const Type element = type.element();
    return trace::Literal(BackendId::kScalar, element,
                          FromDouble(element, function(NumberIn(leaf))));
  });
}

Term Apply(Op op, const Term& a, const Term& b) {
  if (!a.array() && !b.array()) return ApplyToNumbers(op, a, b);
  // Two arrays need no common type, as in the product of a matrix and a vector.
  const ArrayRef x = a.array() ? a.array() : OperandOf(CommonType(Name(op), {&a, &b}), a);
  const ArrayRef y = b.array() ? b.array() : OperandOf(CommonType(Name(op), {&a, &b}), b);
  switch (op) {
    case Op::kMul: return Multiply(*x, *y);
    case Op::kDiv: return Divide(*x, *y);
    case Op::kPow: return Power(*x, *y);
    case Op::kAnd: return And(*x, *y);
    case Op::kLt:
    case Op::kLe: return Order(op, *x, *y);
    default: break;
  }
  const ArrayType& type = Promote(Name(op), x->type(), y->type());
  if (IsIn(type.element(), Info(op).types)) return Apply(op, *x, *y);
  return Binary(CallText(Name(op)), op, type, *x, *y);
}

Term Fma(const Term& a, const Term& b, const Term& c) {
  if (!a.array() && !b.array() && !c.array()) return std::fma(a.number(), b.number(), c.number());
  if (IsMatrix(a) || IsMatrix(b) || IsMatrix(c)) return a * b + c;
  const ArrayType& type = CommonType("fma", {&a, &b, &c});
  return MultiplyAdd(*OperandOf(type, a), *OperandOf(type, b), *OperandOf(type, c));
}

Term Select(const Term& mask, const Term& a, const Term& b) {
  if (!mask.array() && !a.array() && !b.array()) return mask.number() != 0 ? a : b;
  const ArrayType& type = CommonType("select", {&a, &b, &mask});
  return Select(*OperandOf(type.mask(), mask), *OperandOf(type, a), *OperandOf(type, b));
}

Term Dot(const Term& a, const Term& b) {
  constexpr absl::string_view kCall = "tracejit.dot()";
  return Dot(kCall, RequireArray(kCall, a), RequireArray(kCall, b));
}

Term Norm(const Term& a) {
  constexpr absl::string_view kCall = "tracejit.norm()";
  const Array& array = RequireArray(kCall, a);
  return Norm(kCall, array, DefaultAxes(array));
}

Term Normalize(const Term& a) {
  constexpr absl::string_view kCall = "tracejit.normalize()";
  const Array& array = RequireArray(kCall, a);
  return IsMatrix(a) ? a * Apply(Op::kRcp, Norm(a)) : Normalize(kCall, array);
}

Term Hypot(const Term& a, const Term& b) {
  for (const Term* term : {&a, &b}) {
    if (!term->array() || !term->array()->type().is_special()) continue;
    if (IsMatrix(*term)) {
      Fail(ErrorKind::kRuntime, "tracejit.hypot(): a ", term->array()->type().name(),
           " has no magnitude. Pass its `array` instead.");
    }
    return Hypot(Apply(Op::kAbs, *term), term == &a ? b : a);
  }
  if (!a.array() && !b.array()) return std::hypot(a.number(), b.number());
  const Term some_float = 1.0;
  const ArrayType& type = CommonType("hypot", {&a, &b, &some_float});
  return Hypot(*a.As(type), *b.As(type));
}

Term Like(const Term& like, const Term& value) {
  return value.As(like.array() ? like.array()->type() : ArrayType::Number(Type::kFloat64));
}

Term Components(const Term& a) {
  if (!a.array() || !a.array()->type().is_special()) return a;
  return a.As(a.array()->type().plain());
}

double Epsilon(const Term& a) {
  switch (a.array() ? a.array()->type().element() : Type::kFloat64) {
    case Type::kFloat16: return 0x1p-11;
    case Type::kFloat32: return 0x1p-24;
    case Type::kFloat64: return 0x1p-53;
    default: break;
  }
  Fail(ErrorKind::kType, "tracejit.epsilon(): needs a floating-point type, not ",
       a.array()->type().name(), ".");
}

bool IsRecorded(const Term& a) {
  bool enabled = false;
  if (a.array())
    ForEachLeaf(*a.array(),
                [&](Array& leaf) { enabled |= ad::RecordingScope::Records(leaf.value.tape()); });
  return enabled;
}

Term Detach(const Term& a) {
  if (!a.array()) return a;
  return MapLeaves(*a.array(), a.array()->type(),
                   [](Array& leaf) -> ad::Value { return leaf.value.var(); });
}

Term ReplaceGrad(const Term& primal, const Term& source) {
  constexpr absl::string_view kCall = "tracejit.replace_grad()";
  return ReplaceGrad(kCall, RequireArray(kCall, primal), RequireArray(kCall, source));
}

}  // namespace tracejit::array
