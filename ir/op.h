// The op table, which graphs and kernels share.
//
// What an elementwise op computes, in every backend and in the constant folder:
// - Integers wrap. Division truncates and the remainder takes the dividend's sign; both give 0 for
//   a divisor of 0, and INT_MIN / -1 is INT_MIN with remainder 0.
// - A shift count is read as unsigned, and one past the type's width shifts every bit out. kShr is
//   arithmetic on signed types. kLzcnt and kTzcnt of 0 give the type's width.
// - Floats follow IEEE 754 with denormals, rounding to nearest even. Nothing is contracted: only
//   kFma fuses. Float16 computes in Float32 and rounds after each op. NaN payloads are unspecified.
// - kMin(a, b) is `a < b || a != a ? a : b`, and kMax likewise with `>`, so a NaN wins. In kFMin
//   and kFMax it loses.
// - A cast from float to integer truncates and saturates, and gives 0 for NaN. A cast to Bool is
//   `!= 0`.

#ifndef IR_OP_H_
#define IR_OP_H_

#include <cstdint>

#include "ir/type.h"

namespace tracejit {

enum class OpKind : uint8_t {
  kPrimitive,  // Elementwise; every backend implements it.
  kComposite,  // Elementwise; ir/math expands it into primitives.
  kOther,      // See ir/registry/node.h for its meaning in graphs, and ir/kernel.h in kernels.
};

// X(op, name, kind, operand count, accepted types)
#define TRACEJIT_OPS(X)                                                  \
  X(kNeg, "neg", kPrimitive, 1, kNumbers)                                \
  X(kNot, "not", kPrimitive, 1, kIntsAndBools)                           \
  X(kAbs, "abs", kPrimitive, 1, kNumbers)                                \
  X(kSqrt, "sqrt", kPrimitive, 1, kFloats)                               \
  X(kFloor, "floor", kPrimitive, 1, kFloats)                             \
  X(kCeil, "ceil", kPrimitive, 1, kFloats)                               \
  X(kRound, "round", kPrimitive, 1, kFloats) /* Ties go to even. */      \
  X(kTrunc, "trunc", kPrimitive, 1, kFloats)                             \
  X(kPopcnt, "popcnt", kPrimitive, 1, kInts)                             \
  X(kLzcnt, "lzcnt", kPrimitive, 1, kInts)                               \
  X(kTzcnt, "tzcnt", kPrimitive, 1, kInts)                               \
  X(kBrev, "brev", kPrimitive, 1, kInts)                                 \
  X(kCast, "cast", kPrimitive, 1, kAllTypes)                             \
  X(kBitcast, "bitcast", kPrimitive, 1, kNumbers)                        \
  X(kAdd, "add", kPrimitive, 2, kNumbers)                                \
  X(kSub, "sub", kPrimitive, 2, kNumbers)                                \
  X(kMul, "mul", kPrimitive, 2, kNumbers)                                \
  X(kDiv, "div", kPrimitive, 2, kNumbers)                                \
  X(kMod, "mod", kPrimitive, 2, kInts)                                   \
  X(kMulHi, "mul_hi", kPrimitive, 2, kInts)                              \
  X(kMin, "minimum", kPrimitive, 2, kNumbers)                            \
  X(kMax, "maximum", kPrimitive, 2, kNumbers)                            \
  X(kAnd, "and", kPrimitive, 2, kIntsAndBools)                           \
  X(kOr, "or", kPrimitive, 2, kIntsAndBools)                             \
  X(kXor, "xor", kPrimitive, 2, kIntsAndBools)                           \
  X(kShl, "lshift", kPrimitive, 2, kInts)                                \
  X(kShr, "rshift", kPrimitive, 2, kInts)                                \
  X(kEq, "eq", kPrimitive, 2, kAllTypes)                                 \
  X(kNe, "ne", kPrimitive, 2, kAllTypes)                                 \
  X(kLt, "lt", kPrimitive, 2, kNumbers)                                  \
  X(kLe, "le", kPrimitive, 2, kNumbers)                                  \
  X(kFma, "fma", kPrimitive, 3, kFloats)                                 \
  X(kSelect, "select", kPrimitive, 3, kAllTypes) /* mask ? a : b */      \
  X(kRcp, "rcp", kComposite, 1, kFloats)                                 \
  X(kRsqrt, "rsqrt", kComposite, 1, kFloats)                             \
  X(kCbrt, "cbrt", kComposite, 1, kFloats)                               \
  X(kExp, "exp", kComposite, 1, kFloats)                                 \
  X(kExp2, "exp2", kComposite, 1, kFloats)                               \
  X(kLog, "log", kComposite, 1, kFloats)                                 \
  X(kLog2, "log2", kComposite, 1, kFloats)                               \
  X(kSin, "sin", kComposite, 1, kFloats)                                 \
  X(kCos, "cos", kComposite, 1, kFloats)                                 \
  X(kTan, "tan", kComposite, 1, kFloats)                                 \
  X(kAsin, "asin", kComposite, 1, kFloats)                               \
  X(kAcos, "acos", kComposite, 1, kFloats)                               \
  X(kAtan, "atan", kComposite, 1, kFloats)                               \
  X(kSinh, "sinh", kComposite, 1, kFloats)                               \
  X(kCosh, "cosh", kComposite, 1, kFloats)                               \
  X(kTanh, "tanh", kComposite, 1, kFloats)                               \
  X(kAsinh, "asinh", kComposite, 1, kFloats)                             \
  X(kAcosh, "acosh", kComposite, 1, kFloats)                             \
  X(kAtanh, "atanh", kComposite, 1, kFloats)                             \
  X(kErf, "erf", kComposite, 1, kFloats)                                 \
  X(kErfinv, "erfinv", kComposite, 1, kFloats)                           \
  X(kLgamma, "lgamma", kComposite, 1, kFloats)                           \
  X(kAtan2, "atan2", kComposite, 2, kFloats) /* (y, x) */                \
  X(kPow, "power", kComposite, 2, kFloats)   /* As C's pow. */           \
  X(kCopySign, "copysign", kComposite, 2, kFloats)                       \
  X(kFMin, "fmin", kComposite, 2, kFloats)                               \
  X(kFMax, "fmax", kComposite, 2, kFloats)                               \
  X(kScale, "scale", kComposite, 2, kFloats)   /* a == 0 ? 0 : a * b */  \
  X(kScale2, "scale2", kComposite, 2, kFloats) /* The same for b too. */ \
  X(kLiteral, "literal", kOther, 0, kAllTypes)                           \
  X(kLane, "lane", kOther, 0, kInts)                                     \
  X(kGather, "gather", kOther, 3, kAllTypes)                             \
  X(kScatter, "scatter", kOther, 4, kAllTypes)                           \
  X(kAtomic, "atomic", kOther, 4, kAllTypes)                             \
  X(kReduce, "reduce", kOther, 1, kAllTypes)                             \
  X(kData, "data", kOther, 0, kAllTypes)                                 \
  X(kCopy, "copy", kOther, 1, kAllTypes)                                 \
  X(kMerge, "merge", kOther, 3, kAllTypes)                               \
  X(kCheck, "check", kOther, 3, kInts)                                   \
  X(kRoutine, "routine", kOther, 0, kAllTypes)                           \
  X(kParameter, "parameter", kOther, 0, kAllTypes)                       \
  X(kLoop, "loop", kOther, 0, kAllTypes)                                 \
  X(kResult, "result", kOther, 1, kAllTypes)                             \
  X(kLocalFill, "local_fill", kOther, 1, kAllTypes)                      \
  X(kLocalRead, "local_read", kOther, 3, kAllTypes)                      \
  X(kLocalWrite, "local_write", kOther, 4, kAllTypes)                    \
  X(kLocalAdd, "local_add", kOther, 2, kFloats)                          \
  X(kArgument, "argument", kOther, 0, kAllTypes)                         \
  X(kValid, "valid", kOther, 0, kBools)                                  \
  X(kSplat, "splat", kOther, 1, kAllTypes)                               \
  X(kAny, "any", kOther, 1, kBools)                                      \
  X(kLaneMax, "lane_max", kOther, 1, kInts)                              \
  X(kLoad, "load", kOther, 0, kAllTypes)                                 \
  X(kStore, "store", kOther, 1, kAllTypes)                               \
  X(kReport, "report", kOther, 2, kInts)                                 \
  X(kVariable, "variable", kOther, 0, kAllTypes)                         \
  X(kGet, "get", kOther, 1, kAllTypes)                                   \
  X(kSet, "set", kOther, 2, kAllTypes)                                   \
  X(kScratchLoad, "scratch_load", kOther, 2, kAllTypes)                  \
  X(kScratchStore, "scratch_store", kOther, 3, kAllTypes)                \
  X(kIf, "if", kOther, 1, kBools)                                        \
  X(kEndIf, "end_if", kOther, 0, kBools)                                 \
  X(kRepeat, "repeat", kOther, 0, kBools)                                \
  X(kBreakUnless, "break_unless", kOther, 1, kBools)                     \
  X(kEndRepeat, "end_repeat", kOther, 0, kBools)

enum class Op : uint8_t {
#define TRACEJIT_OP_ENUMERATOR(op, name, kind, arity, types) op,
  TRACEJIT_OPS(TRACEJIT_OP_ENUMERATOR)
#undef TRACEJIT_OP_ENUMERATOR
};

struct OpInfo {
  const char* name;
  OpKind kind;
  uint8_t arity;  // Binding for elementwise ops only.
  TypeClass types;
};

inline constexpr OpInfo kOpTable[] = {
#define TRACEJIT_OP_ROW(op, name, kind, arity, types) {name, OpKind::kind, arity, types},
    TRACEJIT_OPS(TRACEJIT_OP_ROW)
#undef TRACEJIT_OP_ROW
};
inline constexpr int kOpCount = sizeof(kOpTable) / sizeof(OpInfo);

constexpr const OpInfo& Info(Op op) { return kOpTable[static_cast<int>(op)]; }
constexpr const char* Name(Op op) { return Info(op).name; }
constexpr bool IsElementwise(Op op) { return Info(op).kind != OpKind::kOther; }
constexpr bool IsComparison(Op op) {
  return op == Op::kEq || op == Op::kNe || op == Op::kLt || op == Op::kLe;
}
constexpr bool IsConversion(Op op) { return op == Op::kCast || op == Op::kBitcast; }

// How a reduction or a scatter combines elements. kNone overwrites.
enum class ReduceOp : uint8_t { kNone, kAdd, kMul, kMin, kMax, kAnd, kOr };

// The elementwise op that combines two elements. `op` must not be kNone.
constexpr Op CombiningOp(ReduceOp op) {
  switch (op) {
    case ReduceOp::kMul: return Op::kMul;
    case ReduceOp::kMin: return Op::kMin;
    case ReduceOp::kMax: return Op::kMax;
    case ReduceOp::kAnd: return Op::kAnd;
    case ReduceOp::kOr: return Op::kOr;
    default: return Op::kAdd;
  }
}

// An atomic update that returns the element's old value.
enum class AtomicOp : uint8_t { kAdd, kExchange, kCompareExchange };

}  // namespace tracejit

#endif  // IR_OP_H_
