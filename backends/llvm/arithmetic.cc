#include "backends/llvm/arithmetic.h"

#include <cmath>
#include <cstdint>

#include "ir/base/error.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/PatternMatch.h"

namespace tracejit::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;
namespace pattern = llvm::PatternMatch;

unsigned BitsOf(const Value* value) { return value->getType()->getScalarSizeInBits(); }
Value* IntLike(const Value* like, uint64_t value) {
  return llvm::ConstantInt::get(like->getType(), value);
}
Value* FloatLike(const Value* like, double value) {
  return llvm::ConstantFP::get(like->getType(), value);
}

// Vector units multiply 32 by 32 bits at most.
Value* MulHi64(Builder& b, bool is_signed, Value* x, Value* y) {
  const auto low = [&](Value* v) { return b.CreateAnd(v, 0xffffffff); };
  const auto high = [&](Value* v) { return b.CreateLShr(v, 32); };
  Value* first = b.CreateAdd(b.CreateMul(high(x), low(y)), high(b.CreateMul(low(x), low(y))));
  Value* second = b.CreateAdd(b.CreateMul(low(x), high(y)), low(first));
  Value* result =
      b.CreateAdd(b.CreateMul(high(x), high(y)), b.CreateAdd(high(first), high(second)));
  if (!is_signed) return result;
  result = b.CreateSub(result, b.CreateAnd(b.CreateAShr(x, 63), y));
  return b.CreateSub(result, b.CreateAnd(b.CreateAShr(y, 63), x));
}

Value* MulHi(Builder& b, bool is_signed, Value* x, Value* y) {
  const unsigned bits = BitsOf(x);
  if (bits == 64 && Builder::LanesOf(x) > 1) return MulHi64(b, is_signed, x, y);
  llvm::Type* wide = x->getType()->getWithNewBitWidth(2 * bits);
  Value* product =
      b.CreateMul(b.CreateIntCast(x, wide, is_signed), b.CreateIntCast(y, wide, is_signed));
  return b.CreateTrunc(b.CreateLShr(product, bits), x->getType());
}

Value* Magnitude(Builder& b, Value* x) {
  return b.CreateBinaryIntrinsic(intrinsic::abs, x, b.getFalse());
}

// Divides 32-bit lanes by one scalar, by Granlund and Montgomery's multiplication. The reciprocal
// is computed where the divisor is, which is usually outside of the loop over packets.
Value* DivideByScalar(Builder& b, bool is_signed, Value* x, Value* scalar) {
  const uint32_t lanes = Builder::LanesOf(x);
  Value* multiplier = nullptr;
  Value* first_shift = nullptr;
  Value* second_shift = nullptr;
  {
    const Builder::InsertPointGuard guard(b);
    auto* definition = llvm::dyn_cast<llvm::Instruction>(scalar);
    if (definition != nullptr && definition->getParent() != b.GetInsertBlock()) {
      b.SetInsertPoint(definition->getParent()->getTerminator());
    }
    Value* divisor = b.CreateBinaryIntrinsic(
        intrinsic::umax, is_signed ? Magnitude(b, scalar) : scalar, b.getInt32(1));
    Value* log = b.CreateSub(
        b.getInt32(32), b.CreateBinaryIntrinsic(intrinsic::ctlz,
                                                b.CreateSub(divisor, b.getInt32(1)), b.getFalse()));
    Value* wide = b.CreateZExt(divisor, b.getInt64Ty());
    Value* excess =
        b.CreateSub(b.CreateShl(b.getInt64(1), b.CreateZExt(log, b.getInt64Ty())), wide);
    Value* scaled = b.CreateTrunc(b.CreateUDiv(b.CreateShl(excess, 32), wide), b.getInt32Ty());
    Value* shift = b.CreateBinaryIntrinsic(intrinsic::umin, log, b.getInt32(1));
    multiplier = b.Splat(b.CreateAdd(scaled, b.getInt32(1)), lanes);
    first_shift = b.Splat(shift, lanes);
    second_shift = b.Splat(b.CreateSub(log, shift), lanes);
  }
  Value* dividend = is_signed ? Magnitude(b, x) : x;
  Value* high = MulHi(b, /*is_signed=*/false, dividend, multiplier);
  Value* quotient = b.CreateLShr(
      b.CreateAdd(high, b.CreateLShr(b.CreateSub(dividend, high), first_shift)), second_shift);
  if (!is_signed) return quotient;
  Value* sign = b.CreateAShr(b.CreateXor(x, b.Splat(scalar, lanes)), 31);
  return b.CreateSub(b.CreateXor(quotient, sign), sign);
}

// Exact, because the floats have more than enough digits to tell a quotient from the next integer.
Value* DivideAsFloats(Builder& b, bool is_signed, Value* x, Value* y) {
  const bool narrow = BitsOf(x) < 32;
  llvm::Type* real = x->getType()->getWithNewType(narrow ? b.getFloatTy() : b.getDoubleTy());
  const auto convert = [&](Value* v) {
    return is_signed ? b.CreateSIToFP(v, real) : b.CreateUIToFP(v, real);
  };
  Value* quotient = b.CreateFDiv(convert(x), convert(y));
  llvm::Type* whole = x->getType()->getWithNewBitWidth(32);
  return b.CreateTrunc(
      is_signed || narrow ? b.CreateFPToSI(quotient, whole) : b.CreateFPToUI(quotient, whole),
      x->getType());
}

// The quotient by any divisor but zero, for which it is arbitrary.
Value* Quotient(Builder& b, bool is_signed, Value* x, Value* y) {
  const bool vector = Builder::LanesOf(x) > 1;
  if (vector && BitsOf(x) == 32) {
    if (Value* scalar = llvm::getSplatValue(y)) return DivideByScalar(b, is_signed, x, scalar);
  }
  Value* traps = b.CreateIsNull(y);
  if (is_signed) {
    // The lowest number over -1 is itself, as it is over 1.
    Value* lowest = IntLike(x, uint64_t{1} << (BitsOf(x) - 1));
    Value* minus_one = llvm::Constant::getAllOnesValue(y->getType());
    traps = b.CreateOr(traps, b.CreateAnd(b.CreateICmpEQ(x, lowest), b.CreateICmpEQ(y, minus_one)));
  }
  y = b.CreateSelect(traps, IntLike(y, 1), y);
  if (vector && BitsOf(x) <= 32) return DivideAsFloats(b, is_signed, x, y);
  return is_signed ? b.CreateSDiv(x, y) : b.CreateUDiv(x, y);
}

Value* Divide(Builder& b, Op op, bool is_signed, Value* x, Value* y) {
  Value* zero = IntLike(x, 0);
  if (const llvm::APInt* known = nullptr; pattern::match(y, pattern::m_APInt(known))) {
    if (known->isZero()) return zero;
    if (is_signed && known->isAllOnes()) return op == Op::kDiv ? b.CreateNeg(x) : zero;
    // LLVM turns these into multiplications.
    if (op == Op::kDiv) return is_signed ? b.CreateSDiv(x, y) : b.CreateUDiv(x, y);
    return is_signed ? b.CreateSRem(x, y) : b.CreateURem(x, y);
  }
  Value* result = Quotient(b, is_signed, x, y);
  if (op == Op::kMod) result = b.CreateSub(x, b.CreateMul(result, y));
  return b.CreateSelect(b.CreateIsNull(y), zero, result);
}

Value* Shift(Builder& b, Op op, bool is_signed, Value* x, Value* count) {
  Value* last = IntLike(x, BitsOf(x) - 1);
  if (op == Op::kShr && is_signed) {
    return b.CreateAShr(x, b.CreateSelect(b.CreateICmpULT(count, last), count, last));
  }
  Value* within = b.CreateICmpULT(count, IntLike(x, BitsOf(x)));
  if (pattern::match(within, pattern::m_Zero())) return IntLike(x, 0);
  // LLVM 22's NVPTX backend folds the select below into a shift that reads only 32 bits of the
  // count. A masked count prevents that, and is free on x86, whose scalar shifts mask anyway.
  if (x->getType()->isIntegerTy(64)) count = b.CreateAnd(count, last);
  Value* shifted = op == Op::kShl ? b.CreateShl(x, count) : b.CreateLShr(x, count);
  if (pattern::match(within, pattern::m_One())) return shifted;
  return b.CreateSelect(within, shifted, IntLike(x, 0));
}

// LLVM's own saturating conversions go lane by lane on x86.
Value* FloatToInt(Builder& b, Type from, Type to, Value* x) {
  llvm::Type* result = b.TypeOf(to, Builder::LanesOf(x));
  const bool is_signed = IsSignedInt(to);
  const int digits = static_cast<int>(8 * SizeOf(to)) - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, digits);
  // This sends NaN to the lowest value, which is right for unsigned types.
  Value* lowest = FloatLike(x, is_signed ? -limit : 0.0);
  Value* clamped = b.CreateSelect(b.CreateFCmpOGT(x, lowest), x, lowest);
  const bool highest_is_exact = digits <= (from == Type::kFloat32 ? 24 : 53);
  if (highest_is_exact) {
    Value* highest = FloatLike(x, limit - 1);
    clamped = b.CreateSelect(b.CreateFCmpOLT(clamped, highest), clamped, highest);
  }
  Value* whole = nullptr;
  if (SizeOf(to) < 4) {
    whole = b.CreateTrunc(b.CreateFPToSI(clamped, result->getWithNewBitWidth(32)), result);
  } else {
    whole = is_signed ? b.CreateFPToSI(clamped, result) : b.CreateFPToUI(clamped, result);
  }
  if (!highest_is_exact) {
    whole = b.CreateSelect(b.CreateFCmpOGE(x, FloatLike(x, limit)),
                           IntLike(whole, ~uint64_t{0} >> (64 - digits)), whole);
  }
  return is_signed ? b.CreateSelect(b.CreateFCmpORD(x, x), whole, IntLike(whole, 0)) : whole;
}

Value* Cast(Builder& b, Type from, Type to, Value* x) {
  if (from == to) return x;
  llvm::Type* result = b.TypeOf(to, Builder::LanesOf(x));
  llvm::Type* half = result->getWithNewType(b.getHalfTy());
  if (from == Type::kFloat16) return b.CreateFPExt(b.CreateBitCast(x, half), result);
  if (to == Type::kFloat16) return b.CreateBitCast(b.CreateFPTrunc(x, half), result);
  if (to == Type::kBool) {
    return IsFloat(from) ? b.CreateFCmpUNE(x, FloatLike(x, 0)) : b.CreateIsNotNull(x);
  }
  if (IsFloat(from)) return IsFloat(to) ? b.CreateFPCast(x, result) : FloatToInt(b, from, to, x);
  if (!IsFloat(to)) return b.CreateIntCast(x, result, IsSignedInt(from));
  if (from == Type::kBool) {
    return b.CreateSelect(x, llvm::ConstantFP::get(result, 1), llvm::ConstantFP::get(result, 0));
  }
  return IsSignedInt(from) ? b.CreateSIToFP(x, result) : b.CreateUIToFP(x, result);
}

Value* FloatExtremum(Builder& b, Op op, Value* x, Value* y) {
  // Against a number, one unordered comparison also lets a NaN win.
  if (pattern::match(y, pattern::m_NonNaN())) {
    return b.CreateSelect(op == Op::kMin ? b.CreateFCmpULT(x, y) : b.CreateFCmpUGT(x, y), x, y);
  }
  Value* wins = op == Op::kMin ? b.CreateFCmpOLT(x, y) : b.CreateFCmpOGT(x, y);
  return b.CreateSelect(b.CreateFCmpUNO(x, x), x, b.CreateSelect(wins, x, y));
}

Value* FloatPrimitive(Builder& b, Op op, llvm::ArrayRef<Value*> operands) {
  Value* x = operands.front();
  Value* y = operands.back();
  switch (op) {
    case Op::kNeg: return b.CreateFNeg(x);
    case Op::kAbs: return b.CreateUnaryIntrinsic(intrinsic::fabs, x);
    case Op::kSqrt: return b.CreateUnaryIntrinsic(intrinsic::sqrt, x);
    case Op::kFloor: return b.CreateUnaryIntrinsic(intrinsic::floor, x);
    case Op::kCeil: return b.CreateUnaryIntrinsic(intrinsic::ceil, x);
    case Op::kRound: return b.CreateUnaryIntrinsic(intrinsic::rint, x);
    case Op::kTrunc: return b.CreateUnaryIntrinsic(intrinsic::trunc, x);
    case Op::kAdd: return b.CreateFAdd(x, y);
    case Op::kSub: return b.CreateFSub(x, y);
    case Op::kMul: return b.CreateFMul(x, y);
    case Op::kDiv: return b.CreateFDiv(x, y);
    case Op::kMin:
    case Op::kMax: return FloatExtremum(b, op, x, y);
    case Op::kEq: return b.CreateFCmpOEQ(x, y);
    case Op::kNe: return b.CreateFCmpUNE(x, y);
    case Op::kLt: return b.CreateFCmpOLT(x, y);
    case Op::kLe: return b.CreateFCmpOLE(x, y);
    case Op::kFma: return b.CreateIntrinsic(intrinsic::fma, {x->getType()}, operands);
    default: FailInternal("no code for ", Name(op), " on floats");
  }
}

Value* IntegerPrimitive(Builder& b, Op op, bool is_signed, Value* x, Value* y) {
  switch (op) {
    case Op::kNeg: return b.CreateNeg(x);
    case Op::kNot: return b.CreateNot(x);
    case Op::kAbs: return is_signed ? Magnitude(b, x) : x;
    case Op::kPopcnt: return b.CreateUnaryIntrinsic(intrinsic::ctpop, x);
    case Op::kLzcnt: return b.CreateBinaryIntrinsic(intrinsic::ctlz, x, b.getFalse());
    case Op::kTzcnt: return b.CreateBinaryIntrinsic(intrinsic::cttz, x, b.getFalse());
    case Op::kBrev: return b.CreateUnaryIntrinsic(intrinsic::bitreverse, x);
    case Op::kAdd: return b.CreateAdd(x, y);
    case Op::kSub: return b.CreateSub(x, y);
    case Op::kMul: return b.CreateMul(x, y);
    case Op::kDiv:
    case Op::kMod: return Divide(b, op, is_signed, x, y);
    case Op::kMulHi: return MulHi(b, is_signed, x, y);
    case Op::kMin:
      return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, x, y);
    case Op::kMax:
      return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, x, y);
    case Op::kAnd: return b.CreateAnd(x, y);
    case Op::kOr: return b.CreateOr(x, y);
    case Op::kXor: return b.CreateXor(x, y);
    case Op::kShl:
    case Op::kShr: return Shift(b, op, is_signed, x, y);
    case Op::kEq: return b.CreateICmpEQ(x, y);
    case Op::kNe: return b.CreateICmpNE(x, y);
    case Op::kLt: return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case Op::kLe: return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    default: FailInternal("no code for ", Name(op), " on integers");
  }
}

}  // namespace

Value* EmitPrimitive(Builder& builder, Op op, Type type, Type result,
                     llvm::ArrayRef<Value*> operands) {
  Value* x = operands.front();
  switch (op) {
    case Op::kSelect: return builder.CreateSelect(x, operands[1], operands[2]);
    case Op::kCast: return Cast(builder, type, result, x);
    case Op::kBitcast: return builder.CreateBitCast(x, builder.TypeOf(result, Builder::LanesOf(x)));
    default:
      return IsFloat(type) ? FloatPrimitive(builder, op, operands)
                           : IntegerPrimitive(builder, op, IsSignedInt(type), x, operands.back());
  }
}

Value* EmitCombine(Builder& builder, ReduceOp op, Type type, Value* running, Value* value) {
  if (type != Type::kFloat16) {
    return IsFloat(type)
               ? FloatPrimitive(builder, CombiningOp(op), {running, value})
               : IntegerPrimitive(builder, CombiningOp(op), IsSignedInt(type), running, value);
  }
  Value* x = Cast(builder, type, Type::kFloat32, running);
  Value* y = Cast(builder, type, Type::kFloat32, value);
  return Cast(builder, Type::kFloat32, type, FloatPrimitive(builder, CombiningOp(op), {x, y}));
}

Value* EmitHorizontal(Builder& builder, ReduceOp op, Type type, Value* vector) {
  if (Builder::LanesOf(vector) == 1) return vector;
  for (uint32_t half = Builder::LanesOf(vector) / 2; half > 1; half /= 2) {
    Value* low = builder.CreateShuffleVector(vector, llvm::createSequentialMask(0, half, 0));
    Value* high = builder.CreateShuffleVector(vector, llvm::createSequentialMask(half, half, 0));
    vector = EmitCombine(builder, op, type, low, high);
  }
  Value* first = builder.CreateExtractElement(vector, uint64_t{0});
  return EmitCombine(builder, op, type, first, builder.CreateExtractElement(vector, 1));
}

}  // namespace tracejit::codegen
