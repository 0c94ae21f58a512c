#include "python/ext/types/mathematics.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ad/tape/ops.h"
#include "array/algebra/arithmetic.h"
#include "array/algebra/term.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "array/linalg/functions.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/pytree.h"
#include "python/ext/types/operands.h"
#include "python/ext/types/operators.h"

namespace tracejit::python {
namespace {

using array::ArrayRef;
using array::ArrayType;

// The ops that Python knows as operators or conversions, that only derivatives use, or that
// BindMathematics defines by hand. Every other elementwise op is a function of the same name.
constexpr Op kUnlisted[] = {
    Op::kNeg, Op::kNot, Op::kCast,  Op::kBitcast, Op::kAdd,      Op::kSub, Op::kMul, Op::kDiv,
    Op::kMod, Op::kAnd, Op::kOr,    Op::kXor,     Op::kShl,      Op::kShr, Op::kEq,  Op::kNe,
    Op::kLt,  Op::kLe,  Op::kScale, Op::kScale2,  Op::kScaleAdd, Op::kPow, Op::kFma, Op::kSelect};

// What a function returns, where there is more to say than its name.
constexpr std::pair<Op, const char*> kResults[] = {
    {Op::kAbs, "the absolute value, or the magnitude of a complex number or quaternion"},
    {Op::kSqrt, "the square root"},
    {Op::kRsqrt, "one over the square root"},
    {Op::kCbrt, "the cube root"},
    {Op::kRcp, "the reciprocal, or the inverse of a matrix"},
    {Op::kFloor, "the nearest whole number that is not larger, as a float"},
    {Op::kCeil, "the nearest whole number that is not smaller, as a float"},
    {Op::kRound, "the nearest whole number as a float, with ties going to even"},
    {Op::kTrunc, "the nearest whole number towards zero, as a float"},
    {Op::kExp, "e to the power of `arg`"},
    {Op::kExp2, "two to the power of `arg`"},
    {Op::kLog, "the natural logarithm"},
    {Op::kLog2, "the logarithm to base two"},
    {Op::kSin, "the sine of an angle in radians"},
    {Op::kCos, "the cosine of an angle in radians"},
    {Op::kTan, "the tangent of an angle in radians"},
    {Op::kAsin, "the inverse sine, which is NaN for real numbers outside [-1, 1]"},
    {Op::kAcos, "the inverse cosine, which is NaN for real numbers outside [-1, 1]"},
    {Op::kAtan, "the inverse tangent"},
    {Op::kSinh, "the hyperbolic sine"},
    {Op::kCosh, "the hyperbolic cosine"},
    {Op::kTanh, "the hyperbolic tangent"},
    {Op::kAsinh, "the inverse hyperbolic sine"},
    {Op::kAcosh, "the inverse hyperbolic cosine"},
    {Op::kAtanh, "the inverse hyperbolic tangent"},
    {Op::kErf, "the error function"},
    {Op::kErfinv, "the inverse of the error function"},
    {Op::kLgamma, "the logarithm of the magnitude of the gamma function"},
    {Op::kDigamma, "the derivative of `lgamma`"},
    {Op::kErfc, "`1 - erf(arg)`, accurately also where that is tiny"},
    {Op::kLog1p, "`log(1 + arg)`, accurately also near zero"},
    {Op::kExpm1, "`exp(arg) - 1`, accurately also near zero"},
    {Op::kSigmoid, "the logistic function `1 / (1 + exp(-arg))`"},
    {Op::kSoftplus, "`log(1 + exp(arg))`, without overflow and accurately in both tails"},
    {Op::kLogAddExp, "`log(exp(arg0) + exp(arg1))`, without overflow or underflow"},
    {Op::kPopcnt, "the number of set bits. A Python integer counts as a UInt32"},
    {Op::kLzcnt, "the number of leading zero bits. A Python integer counts as a UInt32"},
    {Op::kTzcnt, "the number of trailing zero bits. A Python integer counts as a UInt32"},
    {Op::kBrev, "the bits in reverse order. A Python integer counts as a UInt32"},
    {Op::kMin, "the smaller argument, or NaN if either is NaN"},
    {Op::kMax, "the larger argument, or NaN if either is NaN"},
    {Op::kFMin, "the smaller argument, passing over a NaN"},
    {Op::kFMax, "the larger argument, passing over a NaN"},
    {Op::kAtan2, "the angle of the point (x, y) = (arg1, arg0), between -pi and pi"},
    {Op::kCopySign, "the magnitude of `arg0` with the sign of `arg1`"},
    {Op::kMulHi, "the upper half of the full product of two integers"},
};

Object CallUnary(Op op, PyObject* operand) {
  if (IsArray(operand) && !Unwrap(operand).type().is_jit()) {
    const array::Term result = array::Apply(op, array::Term(ArrayRef(&Unwrap(operand))));
    return result.array() ? WrapLike(operand, result.array()) : NewFloat(result.number());
  }
  if (IsArray(operand) || !IsNumber(operand)) return ApplyUnary(op, operand);
  if (const array::HostFunction function = array::HostFunctionOf(op))
    return NewFloat(function(AsDouble(operand)));
  if (op == Op::kAbs) return Own(PyNumber_Absolute(operand));
  if (Info(op).types != kInts) return ApplyUnary(op, operand);
  const Object integer = Own(PyNumber_Index(operand));
  return Wrap(array::Apply(op, *Construct(ArrayType::Number(Type::kUInt32), integer.get())));
}

// A cooperative vector among the operands checks and converts the others.
absl::InlinedVector<Object, 3> Adapted(absl::Span<PyObject* const> operands) {
  Object method;
  for (PyObject* x : operands) {
    if (!method) method = OperandAdapter(x);
  }
  absl::InlinedVector<Object, 3> adapted;
  for (PyObject* x : operands) adapted.push_back(method ? Call(method.get(), {x}) : Borrow(x));
  return adapted;
}

Object CallBinary(Op op, const Arguments& args) {
  if (const PlainOperands<2> x(args.named.data(), Info(op).types); x) {
    return WrapLeaf(x.type(), ad::Apply(op, x[0], x[1]));
  }
  if (op == Op::kAtan2 && IsNumber(args[0]) && IsNumber(args[1])) {
    return NewFloat(std::atan2(AsDouble(args[0]), AsDouble(args[1])));
  }
  const auto is_ordered = [](PyObject* x) {
    return PyFloat_CheckExact(x) && !std::isnan(PyFloat_AS_DOUBLE(x));
  };
  const bool smaller = op == Op::kMin || op == Op::kFMin;
  if ((smaller || op == Op::kMax || op == Op::kFMax) &&
      ((PyLong_CheckExact(args[0]) && PyLong_CheckExact(args[1])) ||
       (is_ordered(args[0]) && is_ordered(args[1])))) {
    const bool less = Check(PyObject_RichCompareBool(args[0], args[1], Py_LT)) != 0;
    return Borrow(args[less == smaller ? 0 : 1]);
  }
  const auto x = Adapted(args.named);
  const ArrayType* type = &CommonType(args.call, {x[0].get(), x[1].get()});
  if (!IsArray(args[0]) && !IsArray(args[1]) && !IsFloat(type->element())) {
    type = &type->WithElement(op == Op::kAtan2 || op == Op::kLogAddExp ? Type::kFloat64
                                                                       : Type::kInt64);
    if (op == Op::kMulHi) {
      const bool is_signed = type->is_number() && (AsInt(args[0]) < 0 || AsInt(args[1]) < 0);
      type = &type->WithElement(is_signed ? Type::kInt32 : Type::kUInt32);
    }
  }
  return WrapResult({args[0], args[1]},
                    array::Binary(args.call, op, *type, *ToOperand(args.call, *type, x[0].get()),
                                  *ToOperand(args.call, *type, x[1].get())));
}

Object MultiplyAdd(const Arguments& args) {
  if (const PlainOperands<3> x(args.named.data(), kNumbers); x) {
    return WrapLeaf(x.type(), ad::Apply(Op::kFma, x[0], x[1], x[2]));
  }
  const auto x = Adapted(args.named);
  PyObject* const operands[] = {x[0].get(), x[1].get(), x[2].get()};
  const auto is_matrix = [](PyObject* object) {
    return IsArray(object) && Unwrap(object).type().kind() == array::Kind::kMatrix;
  };
  if (std::ranges::any_of(operands, is_matrix)) {
    return Own(PyNumber_Add(Own(PyNumber_Multiply(args[0], args[1])).get(), args[2]));
  }
  const ArrayType& type = CommonType(args.call, operands);
  return WrapResult(operands, array::MultiplyAdd(*ToOperand(args.call, type, operands[0]),
                                                 *ToOperand(args.call, type, operands[1]),
                                                 *ToOperand(args.call, type, operands[2])));
}

Object SelectLeaves(absl::string_view call, PyObject* mask, PyObject* a, PyObject* b) {
  PyObject* const values[] = {a, b};
  if (const ArrayType* mask_type = PlainFlatType(mask)) {
    const PlainOperands<2> x(values, kAllTypes);
    if (x && x.type().WithElement(Type::kBool) == *mask_type) {
      return WrapLeaf(x.type(), ad::Select(Unwrap(mask).value, x[0], x[1]));
    }
  }
  const bool has_array = IsArray(a) || IsArray(b);
  if (!has_array && IsNumber(mask)) return Borrow(AsBool(mask) ? a : b);
  if (a == b && !has_array && !IsNumber(a)) return Borrow(a);

  // The mask takes part in promotion, but not with its elements.
  const Object condition =
      IsArray(mask) ? Wrap(array::Coerce(Unwrap(mask), Unwrap(mask).type().mask())) : Borrow(mask);
  const ArrayType* type = TryCommonType(call, {a, b, condition.get()});
  if (type == nullptr) {
    Fail(ErrorKind::kRuntime, call, ": cannot choose between a ", TypeName(a), " and a ",
         TypeName(b), " for each lane. Both must be arrays, numbers or PyTrees of one structure.");
  }
  return WrapResult(values, array::Select(*ToOperand(call, type->mask(), condition.get()),
                                          *ToOperand(call, *type, a), *ToOperand(call, *type, b)));
}

Object Select(const Arguments& args) {
  if (IsArray(args[1]) || IsArray(args[2])) {
    const auto x = Adapted({args[1], args[2]});
    return SelectLeaves(args.call, args[0], x[0].get(), x[1].get());
  }
  if (IsNumber(args[0])) return Borrow(AsBool(args[0]) ? args[1] : args[2]);
  return MapZipped(args.call, {args[1], args[2]}, [&](Leaves leaves) {
    return SelectLeaves(args.call, args[0], leaves[0], leaves[1]);
  });
}

void DefinePair(PyObject* module, const char* signature, const char* doc, Op first, Op second) {
  Define(module, signature, doc, [=](const Arguments& args) {
    return NewTuple({CallUnary(first, args[0]), CallUnary(second, args[0])});
  });
}

void DefineOp(PyObject* module, Op op) {
  const bool unary = Info(op).arity == 1;
  if (!unary && Info(op).arity != 2)
    FailInternal("the op ", Name(op), " needs a binding of its own");
  const auto* described = std::ranges::find(kResults, op, &std::pair<Op, const char*>::first);
  const std::string doc =
      absl::StrCat("Returns, for each element, ",
                   described != std::end(kResults) ? described->second : Name(op), ".");
  if (unary) {
    Define(module, absl::StrCat(Name(op), "(arg, /)"), doc,
           [op](const Arguments& args) { return CallUnary(op, args[0]); });
  } else {
    Define(module, absl::StrCat(Name(op), "(arg0, arg1, /)"), doc,
           [op](const Arguments& args) { return CallBinary(op, args); });
  }
}

}  // namespace

void BindMathematics(PyObject* module) {
  std::vector<Object> names;
  for (int row = 0; row < kOpCount; ++row) {
    const auto op = static_cast<Op>(row);
    if (!IsElementwise(op) || std::ranges::count(kUnlisted, op) != 0) continue;
    DefineOp(module, op);
    names.push_back(NewString(Name(op)));
  }
  Check(PyModule_AddObjectRef(module, "ELEMENTWISE", NewTuple(names).get()));
  DefinePair(module, "sincos(arg, /)", "Returns the sine and the cosine.", Op::kSin, Op::kCos);
  DefinePair(module, "sincosh(arg, /)", "Returns the hyperbolic sine and cosine.", Op::kSinh,
             Op::kCosh);
  Define(module, "square(arg, /)", "Returns `arg * arg`.",
         [](const Arguments& args) { return Own(PyNumber_Multiply(args[0], args[0])); });
  Define(module, "power(arg0, arg1, /)",
         "Returns `arg0` to the power of `arg1`. A small whole Python number as the exponent "
         "becomes a few multiplications, and for a matrix these are matrix products.",
         [](const Arguments& args) {
           if (!IsNumber(args[0]) || !IsNumber(args[1])) return Power(args[0], args[1]);
           return NewFloat(std::pow(AsDouble(args[0]), AsDouble(args[1])));
         });
  Define(module, "fma(arg0, arg1, arg2, /)", "Returns `arg0 * arg1 + arg2`, rounded only once.",
         &MultiplyAdd);
  Define(module, "select(arg0, arg1, arg2)",
         "Returns `arg1` where the mask `arg0` is true, and `arg2` elsewhere. The two may be "
         "PyTrees of one structure.",
         &Select);
  Define(module, "det(arg, /)",
         "Returns the determinant of a square matrix, or of each in the last two axes of a tensor.",
         [](const Arguments& args) {
           return Wrap(array::linalg::AnyDeterminant(args.call, RequireArray(args.call, args[0])));
         });
}

}  // namespace tracejit::python
