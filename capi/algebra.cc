// Elementwise operations, and the algebra of vectors and small matrices.
//
// The first argument of most is a leaf type, whose backend and elements all operands get.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "ad/tape/ops.h"
#include "array/algebra/arithmetic.h"
#include "array/algebra/formulas.h"
#include "array/algebra/geometry.h"
#include "array/algebra/rotation.h"
#include "array/algebra/term.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "array/linalg/functions.h"
#include "array/tensor/norm.h"
#include "array/tensor/reduce.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/op.h"

namespace tracejit::capi {
namespace {

using array::Term;

// A flat array of `type`, or a number, as the operand of an op on such arrays.
class Lanes {
 public:
  static bool Suits(const Value& value, const ArrayType& type) {
    return value.tag == Value::Tag::kNumber ||
           (value.tag == Value::Tag::kArray && value.array != nullptr &&
            FromHandle(value.array)->type() == type);
  }

  // An array's value is not copied, which would cost as much as tracing does.
  Lanes(Call call, const Value& value, const ArrayType& type)
      : number_(value.tag == Value::Tag::kNumber ? ReadLanes(call, value, type) : ad::Value()),
        value_(number_ ? number_ : FromHandle(value.array)->value) {}
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;

  const ad::Value& operator*() const { return value_; }

 private:
  ad::Value number_;
  const ad::Value& value_;
};

ArrayRef General(Call, Op op, const array::Array& a) { return Unary(op, a); }

ArrayRef General(Call call, Op op, const array::Array& a, const array::Array& b) {
  switch (op) {
    case Op::kMul: return Multiply(a, b);
    case Op::kDiv: return IsFloat(a.type().element()) ? Divide(a, b) : Apply(op, a, b);
    case Op::kPow: return Power(a, b);
    case Op::kLt:
    case Op::kLe: return Order(op, a, b);
    default: return Binary(call, op, Promote(call, a.type(), b.type()), a, b);
  }
}

ArrayRef General(Call, Op, const array::Array& a, const array::Array& b, const array::Array& c) {
  return MultiplyAdd(a, b, c);
}

template <size_t... kPositions>
void DefineOp(Op op, std::index_sequence<kPositions...>) {
  Add(Name(op), 1 + sizeof...(kPositions), [op](Call call, const Value* arguments) -> Owned {
    const ArrayType& type = ReadType(arguments[0]);
    const Value* operands = arguments + 1;
    if (type.is_flat() && IsIn(type.element(), Info(op).types) &&
        (Lanes::Suits(operands[kPositions], type) && ...)) {
      return Owned::Shared(MakeLeaf(IsComparison(op) ? type.WithElement(Type::kBool) : type,
                                    ad::Apply(op, *Lanes(call, operands[kPositions], type)...)));
    }
    return General(call, op, *ReadAs(call, operands[kPositions], type)...);
  });
}

ArrayRef Select(Call call, const ArrayType& type, const Value& mask, const Value& a,
                const Value& b) {
  const ArrayType& mask_type = type.WithElement(Type::kBool);
  if (type.is_flat() && Lanes::Suits(mask, mask_type) && Lanes::Suits(a, type) &&
      Lanes::Suits(b, type)) {
    return MakeLeaf(type, ad::Select(*Lanes(call, mask, mask_type), *Lanes(call, a, type),
                                     *Lanes(call, b, type)));
  }
  return array::Select(*ReadAs(call, mask, mask_type), *ReadAs(call, a, type),
                       *ReadAs(call, b, type));
}

void DefineOps() {
  Define<Select>("select");
  for (int row = 0; row < kOpCount; ++row) {
    const auto op = static_cast<Op>(row);
    if (!IsElementwise(op) || IsConversion(op)) continue;
    if (Info(op).arity == 1) DefineOp(op, std::make_index_sequence<1>());
    if (Info(op).arity == 2) DefineOp(op, std::make_index_sequence<2>());
  }
  DefineOp(Op::kFma, std::make_index_sequence<3>());
  Define("integer_power", [](Call, const ArrayRef& base, int64_t exponent) {
    return IntegerPower(*base, exponent);
  });
}

ArrayRef FromTerm(const Term& term, const ArrayType& type) {
  return term.array() ? term.array() : term.As(type);
}

template <typename... Terms>
void DefineFormula(const char* name, Term (*formula)(Terms...)) {
  Add(name, 1 + sizeof...(Terms), [formula](Call call, const Value* arguments) -> Owned {
    const ArrayType& type = ReadType(arguments[0]);
    return [&]<size_t... kPositions>(std::index_sequence<kPositions...>) {
      return FromTerm(formula(Term(ReadAs(call, arguments[1 + kPositions], type))...), type);
    }(std::index_sequence_for<Terms...>());
  });
}

void DefineFormulas() {
  DefineFormula("sign", &array::Sign<Term>);
  DefineFormula("mulsign", &array::MulSign<Term>);
  DefineFormula("clip", &array::Clip<Term>);
  DefineFormula("lerp", &array::Lerp<Term>);
  DefineFormula("safe_sqrt", &array::SafeSqrt<Term>);
  DefineFormula("safe_asin", &array::SafeAsin<Term>);
  DefineFormula("safe_acos", &array::SafeAcos<Term>);
  DefineFormula("unit_angle", &array::UnitAngle<Term>);
  DefineFormula("slerp", &array::Slerp<Term>);
  DefineFormula<const Term&, const Term&>("hypot", &array::Hypot);
}

void DefineVectors() {
  Define("dot", [](Call call, const ArrayType& type, const Value& a, const Value& b) {
    return Dot(call, *ReadAs(call, a, type), *ReadAs(call, b, type));
  });
  Define("cross", [](Call call, const ArrayType& type, const Value& a, const Value& b) {
    return Cross(ReadAs(call, a, type), ReadAs(call, b, type));
  });
  Define("norm", [](Call call, const ArrayRef& a) { return Norm(call, *a, DefaultAxes(*a)); });
  Define("normalize", [](Call call, const ArrayRef& a) { return Normalize(call, *a); });
}

void DefineMatrices() {
  Define("det",
         [](Call call, const ArrayRef& a) { return array::linalg::AnyDeterminant(call, *a); });
  Define("inverse", [](Call call, const ArrayRef& a) { return array::linalg::Inverse(call, *a); });
  Define("solve", [](Call call, const ArrayRef& a, const ArrayRef& b) {
    return array::linalg::Solve(call, *a, *b);
  });
  Define("rotate", [](Call, const ArrayType& type, const ArrayRef& axis, const ArrayRef& angle) {
    return Rotation(type, axis, angle);
  });
  Define("quat_apply",
         [](Call, const ArrayRef& q, const ArrayRef& vector) { return Rotate(q, vector); });
  Define("quat_to_matrix", [](Call, const ArrayType& type, const ArrayRef& q) {
    return QuaternionToMatrix(type, q);
  });
  Define("matrix_to_quat", [](Call, const ArrayRef& matrix) { return MatrixToQuaternion(matrix); });
}

}  // namespace

void DefineAlgebra() {
  DefineOps();
  DefineFormulas();
  DefineVectors();
  DefineMatrices();
}

}  // namespace tracejit::capi
