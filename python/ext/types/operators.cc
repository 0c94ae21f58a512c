#include "python/ext/types/operators.h"

#include <cmath>
#include <optional>
#include <utility>

#include "ad/function/region.h"
#include "ad/tape/ops.h"
#include "array/algebra/arithmetic.h"
#include "array/algebra/matrix.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "array/core/layout.h"
#include "array/tensor/reduce.h"
#include "backends/runtime/budget.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/call_errors.h"
#include "python/ext/coerce.h"
#include "python/ext/hooks.h"
#include "python/ext/tensor/linear.h"
#include "python/ext/types/attributes.h"
#include "python/ext/types/operands.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;

struct Operator {
  Op op;
  TypeClass plain;  // The elements for which flat arrays simply apply `op`.
  ArrayRef (*general)(const Array&, const Array&);
};

template <Op kOp>
ArrayRef Elementwise(const Array& a, const Array& b) {
  return array::Apply(kOp, a, b);
}
template <Op kOp>
ArrayRef Ordered(const Array& a, const Array& b) {
  return array::Order(kOp, a, b);
}
template <Op kOp>
constexpr Operator kElementwise = {kOp, Info(kOp).types, &Elementwise<kOp>};
template <Op kOp>
constexpr Operator kOrdering = {kOp, kNumbers, &Ordered<kOp>};

constexpr Operator kMultiply = {Op::kMul, kNumbers, &array::Multiply};
constexpr Operator kDivide = {Op::kDiv, kFloats, &array::Divide};
constexpr Operator kQuotient = {Op::kDiv, kInts, &array::Quotient};
constexpr Operator kRemainder = {Op::kMod, kInts, &array::Remainder};
constexpr Operator kAnd = {Op::kAnd, kIntsAndBools, &array::And};

Object NotImplemented() { return Borrow(Py_NotImplemented); }

// The type of an operation, or null if the other operand's class should have its turn.
const ArrayType* OperatorType(const char* call, PyObject* a, PyObject* b) {
  const ArrayType* type = TryCommonType(call, {a, b});
  PyObject* other = IsArray(a) ? b : a;
  if (type == nullptr && (other == Py_None || PyUnicode_Check(other))) {
    Fail(ErrorKind::kRuntime, array::CallText(call), ": cannot combine an array with a ",
         TypeName(other), ".");
  }
  return type;
}

// A flat sequence in a product with a matrix is a vector.
ArrayRef ToFactor(const ArrayType& type, PyObject* object) {
  const bool vector = type.kind() == array::Kind::kMatrix && !IsArray(object) &&
                      !IsNumber(object) && type.dims().size() == 2 &&
                      array::ShapeOf(*ToArray("mul", object)).size() == 1;
  return ToOperand("mul", vector ? type.child() : type, object);
}

// The common case of tensors, which skips promotion: one type and shape, or a tensor and a number.
// Otherwise null.
Object OnPlainTensors(const Operator& op, PyObject* a, PyObject* b) {
  const Array* tensor = PlainTensor(a);
  if (tensor == nullptr) tensor = PlainTensor(b);
  if (tensor == nullptr || !IsIn(tensor->type().element(), op.plain)) return {};
  ad::Value literal;
  const ad::Value* x = PlainElements(*tensor, a, literal);
  const ad::Value* y = PlainElements(*tensor, b, literal);
  if (x == nullptr || y == nullptr) return {};
  const ArrayType& type = tensor->type();
  array::Shape shape = tensor->shape;
  return WrapTensor(IsComparison(op.op) ? type.mask() : type, std::move(shape),
                    ad::Apply(op.op, *x, *y));
}

[[gnu::noinline]] Object General(const Operator& op, PyObject* a, PyObject* b) {
  if (Object result = OnPlainTensors(op, a, b)) return result;
  const char* call = Name(op.op);
  if (IsArray(a) && IsArray(b)) {
    // A cooperative vector checks and converts a left operand as it does a right one.
    const bool is_arithmetic =
        op.op == Op::kAdd || op.op == Op::kSub || op.op == Op::kMul || op.op == Op::kDiv;
    Object left = Borrow(a);
    if (is_arithmetic && Py_TYPE(a) != Py_TYPE(b)) {
      if (const Object adapt = OperandAdapter(b)) left = Call(adapt.get(), {a});
    }
    return WrapResult({a, b}, op.general(Unwrap(left.get()), Unwrap(b)));
  }
  if (PyFloat_CheckExact(a) || PyFloat_CheckExact(b)) {
    // The type is plain to see when a float meets an array of floats.
    const ArrayType& type = Unwrap(IsArray(a) ? a : b).type();
    if (IsFloat(type.element())) {
      return WrapResult({a, b}, op.general(*ToOperand(call, type, a), *ToOperand(call, type, b)));
    }
  }
  const bool equality = op.op == Op::kEq || op.op == Op::kNe;
  const ArrayType* type = equality ? TryCommonType(call, {a, b}) : OperatorType(call, a, b);
  if (type == nullptr) return NotImplemented();
  if (op.op == Op::kMul)
    return WrapResult({a, b}, op.general(*ToFactor(*type, a), *ToFactor(*type, b)));
  const bool masks = op.op == Op::kAnd && CommonType(call, {b}).element() == Type::kBool;
  const ArrayType& second = masks ? type->mask() : *type;
  return WrapResult({a, b}, op.general(*ToOperand(call, *type, a), *ToOperand(call, second, b)));
}

// Makes `result` the contents of `self` if it has the same type. Otherwise Python rebinds the name.
Object InPlace(PyObject* self, Object result) {
  if (!IsArray(result.get()) || Unwrap(result.get()).type() != Unwrap(self).type()) return result;
  array::Assign(Unwrap(self), Unwrap(result.get()));
  return Borrow(self);
}

[[gnu::always_inline]] inline Object Binary(const Operator& op, PyObject* a, PyObject* b) {
  PyObject* const objects[] = {a, b};
  const PlainOperands<2> x(objects, op.plain);
  if (!x) return General(op, a, b);
  const ArrayType& type = x.type();
  return WrapLeaf(IsComparison(op.op) ? type.WithElement(Type::kBool) : type,
                  ad::Apply(op.op, x[0], x[1]));
}

template <const Operator& kOperator>
PyObject* BinarySlot(PyObject* a, PyObject* b) {
  return Guard([&] { return Binary(kOperator, a, b); });
}

template <binaryfunc kSlot>
PyObject* InPlaceSlot(PyObject* self, PyObject* other) {
  PyObject* result = kSlot(self, other);
  if (result == nullptr) return nullptr;
  return Guard([&] { return InPlace(self, Object::Steal(result)); });
}

template <const Operator& kOperator>
PyObject* UpdateSlot(PyObject* self, PyObject* other) {
  return Guard([&] {
    PyObject* const objects[] = {self, other};
    const PlainOperands<2> x(objects, kOperator.plain);
    if (!x) return InPlace(self, General(kOperator, self, other));
    ad::Value result = ad::Apply(kOperator.op, x[0], x[1]);
    runtime::EnforceBudget(result.var());
    ad::Rebind(Unwrap(self), std::move(result));
    return Borrow(self);
  });
}

template <const Operator& kOperator>
void Fill(binaryfunc& plain, binaryfunc& in_place) {
  plain = &BinarySlot<kOperator>;
  in_place = &UpdateSlot<kOperator>;
}

template <Op kOp>
PyObject* UnarySlot(PyObject* operand) {
  return Guard([&] { return ApplyUnary(kOp, operand); });
}

PyObject* Compare(PyObject* a, PyObject* b, int comparison) {
  switch (comparison) {
    case Py_EQ: return BinarySlot<kElementwise<Op::kEq>>(a, b);
    case Py_NE: return BinarySlot<kElementwise<Op::kNe>>(a, b);
    case Py_LT: return BinarySlot<kOrdering<Op::kLt>>(a, b);
    case Py_LE: return BinarySlot<kOrdering<Op::kLe>>(a, b);
    case Py_GT: return BinarySlot<kOrdering<Op::kLt>>(b, a);
    default: return BinarySlot<kOrdering<Op::kLe>>(b, a);
  }
}

PyObject* PowerSlot(PyObject* base, PyObject* exponent) {
  PyObject* power = Guard([&] {
    return OperatorType("power", base, exponent) != nullptr ? Power(base, exponent)
                                                            : NotImplemented();
  });
  return Named("tracejit: a ** b", power);
}

template <binaryfunc kSlot>
PyObject* WithoutModulus(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? kSlot(base, exponent) : NotImplemented().release();
}

PyObject* MatmulSlot(PyObject* a, PyObject* b) {
  PyObject* product = Guard([&] {
    const bool known = IsArray(a) == IsArray(b) || OperatorType("matmul", a, b) != nullptr;
    return known ? Matmul(a, b) : NotImplemented();
  });
  return Named("tracejit: a @ b", product);
}

PyObject* Positive(PyObject* self) {
  return Guard([&] { return WrapLike(self, array::Copy(Unwrap(self))); });
}

int Truth(PyObject* self) {
  bool truth = false;
  const int status = GuardStatus([&] {
    const Array& array = Unwrap(self);
    if (array.type().element() != Type::kBool) {
      Fail(ErrorKind::kType, "tracejit: a ", array.type().name(),
           " has no truth value. Compare it first, as in `x != 0`.");
    }
    const array::Shape shape = array::ShapeOf(array);
    if (array::ElementCount(shape) != 1) {
      Fail(ErrorKind::kRuntime, "tracejit: a mask of shape ", array::ShapeText(shape),
           " has no single truth value. Reduce it with all() or any(), or branch for each lane "
           "with select(), if_stmt() or @tracejit.syntax.");
    }
    WriteDelayedOutput();
    truth = array::ReadElement(array::Flatten(array), 0) != 0;
  });
  return status < 0 ? status : static_cast<int>(truth);
}

// Without this, float() and int() would parse the array's buffer as text.
PyObject* RefuseNumber(PyObject* self) {
  return Guard([&]() -> Object {
    Fail(ErrorKind::kType, "tracejit: a ", TypeName(self),
         " is not a Python number. Read one with item() or an index.");
  });
}

std::optional<int64_t> WholeNumber(PyObject* object) {
  if (!IsNumber(object)) return std::nullopt;
  const double value = AsDouble(object);
  if (value != std::trunc(value) || std::abs(value) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(value);
}

bool IsTensor(PyObject* object) { return IsArray(object) && Unwrap(object).type().is_tensor(); }

// `a @ b` for a flat array or a vector, and nested lists or a foreign array that hold a matrix of
// numbers. Null for any other operands.
Object MatmulByTable(PyObject* a, PyObject* b) {
  if (IsArray(a) == IsArray(b)) return {};
  const bool table_first = IsArray(b);
  PyObject* object = table_first ? a : b;
  const Array& vector = Unwrap(table_first ? b : a);
  if (vector.type().is_special() || vector.type().dims().size() > 1) return {};
  const ArrayRef table = ToArray("matmul", object);
  const array::Shape shape = array::ShapeOf(*table);
  if (!table->type().is_tensor() || shape.size() < 2) return {};
  if (vector.type().is_flat()) {
    const Object product = TensorMatmul(a, b);
    const Array& tensor = Unwrap(product.get());
    return tensor.shape.size() == 1 ? Wrap(tensor.entries[0]) : product;
  }
  // On the right, a table that is not square is a vector with lanes.
  if (shape.size() != 2 || (!table_first && shape[0] != shape[1])) return {};
  const ArrayRef rows =
      table_first ? ArrayRef(&Unwrap(Transposed(Wrap(table).get(), false).get())) : table;
  const auto level = [](int64_t size) {
    return size <= 4 ? static_cast<int>(size) : array::kDynamic;
  };
  const ArrayType& type =
      CommonType("matmul", {a, b})
          .WithShape(array::Kind::kVector, {level(rows->shape[0]), level(rows->shape[1])});
  return Wrap(array::Dot("tracejit.matmul()", vector, *array::Convert(*rows, type)));
}

}  // namespace

Object ApplyUnary(Op op, PyObject* operand) {
  const ArrayType* type = PlainFlatType(operand);
  if (type != nullptr && IsIn(type->element(), Info(op).types)) {
    return WrapLeaf(*type, ad::Apply(op, Unwrap(operand).value));
  }
  ArrayRef array = ToArray(Name(op), operand);
  if (!IsArray(operand) && !IsIn(array->type().element(), Info(op).types)) {
    array = array::Convert(*array, array->type().WithElement(Type::kFloat64));
  }
  return WrapResult({operand}, array::Unary(op, *array));
}

Object Power(PyObject* base, PyObject* exponent) {
  const std::optional<int64_t> whole = WholeNumber(exponent);
  if (whole && IsArray(base)) return WrapResult({base}, array::IntegerPower(Unwrap(base), *whole));
  const ArrayType* type = &CommonType("power", {base, exponent});
  if (!IsFloat(type->element()) && !IsArray(base)) {
    type = &type->WithElement(IsArray(exponent) ? Type::kFloat32 : Type::kFloat64);
  }
  return WrapResult({base, exponent}, array::Power(*ToOperand("power", *type, base),
                                                   *ToOperand("power", *type, exponent)));
}

Object Matmul(PyObject* a, PyObject* b) {
  if (IsTensor(a) || IsTensor(b)) return TensorMatmul(a, b);
  if (Object product = MatmulByTable(a, b)) return product;
  const auto factor = [&](PyObject* object) {
    return IsArray(object) ? ArrayRef(&Unwrap(object))
                           : ToFactor(CommonType("matmul", {a, b}), object);
  };
  const ArrayRef x = factor(a);
  const ArrayRef y = factor(b);
  if (x->type().is_flat() && y->type().is_flat() && !IsNumber(a) && !IsNumber(b)) {
    return Wrap(array::Dot("tracejit.matmul()", *x, *y));
  }
  const bool scales = x->type().is_leaf() || y->type().is_leaf();
  return WrapResult({a, b}, scales ? array::Multiply(*x, *y) : array::MatrixProduct(*x, *y));
}

void FillOperatorSlots(PyTypeObject& type) {
  PyNumberMethods& slots = *type.tp_as_number;
  Fill<kElementwise<Op::kAdd>>(slots.nb_add, slots.nb_inplace_add);
  Fill<kElementwise<Op::kSub>>(slots.nb_subtract, slots.nb_inplace_subtract);
  Fill<kMultiply>(slots.nb_multiply, slots.nb_inplace_multiply);
  Fill<kDivide>(slots.nb_true_divide, slots.nb_inplace_true_divide);
  Fill<kQuotient>(slots.nb_floor_divide, slots.nb_inplace_floor_divide);
  Fill<kRemainder>(slots.nb_remainder, slots.nb_inplace_remainder);
  Fill<kElementwise<Op::kShl>>(slots.nb_lshift, slots.nb_inplace_lshift);
  Fill<kElementwise<Op::kShr>>(slots.nb_rshift, slots.nb_inplace_rshift);
  Fill<kAnd>(slots.nb_and, slots.nb_inplace_and);
  Fill<kElementwise<Op::kOr>>(slots.nb_or, slots.nb_inplace_or);
  Fill<kElementwise<Op::kXor>>(slots.nb_xor, slots.nb_inplace_xor);
  slots.nb_matrix_multiply = &MatmulSlot;
  slots.nb_inplace_matrix_multiply = &InPlaceSlot<&MatmulSlot>;
  slots.nb_power = &WithoutModulus<&PowerSlot>;
  slots.nb_inplace_power = &WithoutModulus<&InPlaceSlot<&PowerSlot>>;
  slots.nb_negative = &UnarySlot<Op::kNeg>;
  slots.nb_invert = &UnarySlot<Op::kNot>;
  slots.nb_absolute = &UnarySlot<Op::kAbs>;
  slots.nb_positive = &Positive;
  slots.nb_bool = &Truth;
  slots.nb_float = &RefuseNumber;
  slots.nb_int = &RefuseNumber;
  type.tp_richcompare = &Compare;
  type.tp_hash = PyBaseObject_Type.tp_hash;
}

}  // namespace tracejit::python
