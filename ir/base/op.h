// The op table, which graphs, functions and kernels share.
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
// - On CUDA, an op with the mode kApproximate is as close to that as docs/accuracy.md says.

#ifndef IR_BASE_OP_H_
#define IR_BASE_OP_H_

#include <cstdint>

#include "ir/base/type.h"

namespace tracejit {

enum class OpKind : uint8_t {
  kPrimitive,  // Elementwise; every backend implements it.
  kComposite,  // Elementwise; ir/math expands it into primitives.
  kOther,  // See ir/registry/node.h for its meaning in graphs, and ir/kernel/kernel.h in kernels.
};

// The forms of a program in which an op may appear.
enum Stage : uint8_t {
  kInGraph = 1,
  kInFunction = 2,
  kInKernel = 4,
  kTraced = kInGraph | kInFunction,
  kAnywhere = kTraced | kInKernel,
};

enum class Results : uint8_t {
  kNone,
  kOne,      // A value for each lane.
  kArray,    // Elements in memory. A graph has a node for them, and a kernel has no value.
  kSeveral,  // Each is taken by a kResult.
};

// What an op does besides computing a lane's results from the same lane's operands.
enum Effect : uint8_t {
  kPure = 0,
  kReadsArray = 1,     // Any element of the array that is its first operand in a graph.
  kWritesArray = 2,    // It makes the next version of that array.
  kNeedsAllLanes = 4,  // No lane of its result is known before all lanes of its operands are.
  kRunsCode = 8,       // It has the effects of a loop's body or of a function.
  kWritesMemory = 16,  // In a kernel, so that it runs even if nothing uses a value of it.
  kControls = 32,      // It opens, leaves or closes a block of a kernel.
  kIsConstant = 64,    // Its contents are at hand without a launch.
};

// X(op, name, kind, operand count, accepted types)
#define TRACEJIT_ELEMENTWISE_OPS(X)                                                 \
  X(kNeg, "neg", kPrimitive, 1, kNumbers)                                           \
  X(kNot, "not", kPrimitive, 1, kIntsAndBools)                                      \
  X(kAbs, "abs", kPrimitive, 1, kNumbers)                                           \
  X(kSqrt, "sqrt", kPrimitive, 1, kFloats)                                          \
  X(kFloor, "floor", kPrimitive, 1, kFloats)                                        \
  X(kCeil, "ceil", kPrimitive, 1, kFloats)                                          \
  X(kRound, "round", kPrimitive, 1, kFloats) /* Ties go to even. */                 \
  X(kTrunc, "trunc", kPrimitive, 1, kFloats)                                        \
  X(kPopcnt, "popcnt", kPrimitive, 1, kInts)                                        \
  X(kLzcnt, "lzcnt", kPrimitive, 1, kInts)                                          \
  X(kTzcnt, "tzcnt", kPrimitive, 1, kInts)                                          \
  X(kBrev, "brev", kPrimitive, 1, kInts)                                            \
  X(kCast, "cast", kPrimitive, 1, kAllTypes)                                        \
  X(kBitcast, "bitcast", kPrimitive, 1, kNumbers)                                   \
  X(kAdd, "add", kPrimitive, 2, kNumbers)                                           \
  X(kSub, "sub", kPrimitive, 2, kNumbers)                                           \
  X(kMul, "mul", kPrimitive, 2, kNumbers)                                           \
  X(kDiv, "div", kPrimitive, 2, kNumbers)                                           \
  X(kMod, "mod", kPrimitive, 2, kInts)                                              \
  X(kMulHi, "mul_hi", kPrimitive, 2, kInts)                                         \
  X(kMin, "minimum", kPrimitive, 2, kNumbers)                                       \
  X(kMax, "maximum", kPrimitive, 2, kNumbers)                                       \
  X(kAnd, "and", kPrimitive, 2, kIntsAndBools)                                      \
  X(kOr, "or", kPrimitive, 2, kIntsAndBools)                                        \
  X(kXor, "xor", kPrimitive, 2, kIntsAndBools)                                      \
  X(kShl, "lshift", kPrimitive, 2, kInts)                                           \
  X(kShr, "rshift", kPrimitive, 2, kInts)                                           \
  X(kEq, "eq", kPrimitive, 2, kAllTypes)                                            \
  X(kNe, "ne", kPrimitive, 2, kAllTypes)                                            \
  X(kLt, "lt", kPrimitive, 2, kNumbers)                                             \
  X(kLe, "le", kPrimitive, 2, kNumbers)                                             \
  X(kFma, "fma", kPrimitive, 3, kFloats)                                            \
  X(kSelect, "select", kPrimitive, 3, kAllTypes) /* mask ? a : b */                 \
  X(kRcp, "rcp", kComposite, 1, kFloats)                                            \
  X(kRsqrt, "rsqrt", kComposite, 1, kFloats)                                        \
  X(kCbrt, "cbrt", kComposite, 1, kFloats)                                          \
  X(kExp, "exp", kComposite, 1, kFloats)                                            \
  X(kExp2, "exp2", kComposite, 1, kFloats)                                          \
  X(kLog, "log", kComposite, 1, kFloats)                                            \
  X(kLog2, "log2", kComposite, 1, kFloats)                                          \
  X(kSin, "sin", kComposite, 1, kFloats)                                            \
  X(kCos, "cos", kComposite, 1, kFloats)                                            \
  X(kTan, "tan", kComposite, 1, kFloats)                                            \
  X(kAsin, "asin", kComposite, 1, kFloats)                                          \
  X(kAcos, "acos", kComposite, 1, kFloats)                                          \
  X(kAtan, "atan", kComposite, 1, kFloats)                                          \
  X(kSinh, "sinh", kComposite, 1, kFloats)                                          \
  X(kCosh, "cosh", kComposite, 1, kFloats)                                          \
  X(kTanh, "tanh", kComposite, 1, kFloats)                                          \
  X(kAsinh, "asinh", kComposite, 1, kFloats)                                        \
  X(kAcosh, "acosh", kComposite, 1, kFloats)                                        \
  X(kAtanh, "atanh", kComposite, 1, kFloats)                                        \
  X(kErf, "erf", kComposite, 1, kFloats)                                            \
  X(kErfinv, "erfinv", kComposite, 1, kFloats)                                      \
  X(kLgamma, "lgamma", kComposite, 1, kFloats)                                      \
  X(kLog1p, "log1p", kComposite, 1, kFloats)                                        \
  X(kExpm1, "expm1", kComposite, 1, kFloats)                                        \
  X(kErfc, "erfc", kComposite, 1, kFloats)                                          \
  X(kDigamma, "digamma", kComposite, 1, kFloats)                                    \
  X(kSigmoid, "sigmoid", kComposite, 1, kFloats)                                    \
  X(kSoftplus, "softplus", kComposite, 1, kFloats)                                  \
  X(kLogAddExp, "logaddexp", kComposite, 2, kFloats)                                \
  X(kAtan2, "atan2", kComposite, 2, kFloats) /* (y, x) */                           \
  X(kPow, "power", kComposite, 2, kFloats)   /* As C's pow. */                      \
  X(kCopySign, "copysign", kComposite, 2, kFloats)                                  \
  X(kFMin, "fmin", kComposite, 2, kFloats)                                          \
  X(kFMax, "fmax", kComposite, 2, kFloats)                                          \
  X(kScaleAdd, "scale_add", kComposite, 3, kFloats) /* a == 0 ? c : fma(a, b, c) */ \
  X(kScale, "scale", kComposite, 2, kFloats)        /* a == 0 ? 0 : a * b */        \
  X(kScale2, "scale2", kComposite, 2, kFloats)      /* The same for b too. */

// X(op, name, stages, results, effects)
#define TRACEJIT_OTHER_OPS(X)                                                        \
  X(kLiteral, "literal", kAnywhere, kOne, kIsConstant)                               \
  X(kArgument, "argument", kAnywhere, kOne, kIsConstant)                             \
  X(kData, "data", kInGraph, kOne, kIsConstant)                                      \
  X(kLane, "lane", kInGraph | kInKernel, kOne, kPure)                                \
  X(kCopy, "copy", kTraced, kOne, kPure)                                             \
  X(kMerge, "merge", kTraced, kOne, kPure)                                           \
  X(kCheck, "check", kTraced, kOne, kPure)                                           \
  X(kGather, "gather", kAnywhere, kOne, kReadsArray)                                 \
  X(kScatter, "scatter", kAnywhere, kArray, kWritesArray | kWritesMemory)            \
  X(kAtomic, "atomic", kInGraph | kInKernel, kSeveral, kWritesArray | kWritesMemory) \
  X(kReduce, "reduce", kInGraph | kInKernel, kArray, kNeedsAllLanes | kWritesMemory) \
  X(kRoutine, "routine", kInGraph, kArray, kNeedsAllLanes)                           \
  X(kIterate, "iterate", kInGraph, kSeveral, kNeedsAllLanes)                         \
  X(kParameter, "parameter", kAnywhere, kOne, kPure)                                 \
  X(kLoop, "loop", kTraced, kSeveral, kRunsCode)                                     \
  X(kCall, "call", kAnywhere, kSeveral, kRunsCode | kWritesMemory)                   \
  X(kExternal, "external", kAnywhere, kSeveral, kReadsArray | kWritesMemory)         \
  X(kResult, "result", kAnywhere, kOne, kPure)                                       \
  X(kReturn, "return", kInFunction | kInKernel, kNone, kWritesMemory)                \
  X(kLocalFill, "local_fill", kTraced, kOne, kPure)                                  \
  X(kLocalRead, "local_read", kTraced, kOne, kPure)                                  \
  X(kLocalWrite, "local_write", kTraced, kOne, kPure)                                \
  X(kLocalAdd, "local_add", kTraced, kOne, kPure)                                    \
  X(kMatVec, "matvec", kAnywhere, kSeveral, kReadsArray | kWritesMemory)             \
  X(kOuterAdd, "outer_add", kAnywhere, kArray, kWritesArray | kWritesMemory)         \
  X(kVectorIn, "vector_in", kInKernel, kNone, kWritesMemory)                         \
  X(kVectorOut, "vector_out", kInKernel, kOne, kPure)                                \
  X(kValid, "valid", kInKernel, kOne, kPure)                                         \
  X(kSplat, "splat", kInKernel, kOne, kPure)                                         \
  X(kAny, "any", kInKernel, kOne, kPure)                                             \
  X(kLaneMax, "lane_max", kInKernel, kOne, kPure)                                    \
  X(kLoad, "load", kInKernel, kOne, kPure)                                           \
  X(kStore, "store", kInKernel, kNone, kWritesMemory)                                \
  X(kReport, "report", kInKernel, kNone, kWritesMemory)                              \
  X(kMark, "mark", kInKernel, kNone, kWritesMemory)                                  \
  X(kPass, "pass", kInKernel, kNone, kWritesMemory)                                  \
  X(kVariable, "variable", kInKernel, kNone, kPure)                                  \
  X(kGet, "get", kInKernel, kOne, kPure)                                             \
  X(kSet, "set", kInKernel, kNone, kPure)                                            \
  X(kScratchLoad, "scratch_load", kInKernel, kOne, kPure)                            \
  X(kScratchStore, "scratch_store", kInKernel, kNone, kWritesMemory)                 \
  X(kIf, "if", kInKernel, kNone, kControls)                                          \
  X(kEndIf, "end_if", kInKernel, kNone, kControls)                                   \
  X(kRepeat, "repeat", kInKernel, kNone, kControls)                                  \
  X(kBreakUnless, "break_unless", kInKernel, kNone, kControls)                       \
  X(kEndRepeat, "end_repeat", kInKernel, kNone, kControls)

enum class Op : uint8_t {
#define TRACEJIT_OP_ENUMERATOR(op, ...) op,
  TRACEJIT_ELEMENTWISE_OPS(TRACEJIT_OP_ENUMERATOR) TRACEJIT_OTHER_OPS(TRACEJIT_OP_ENUMERATOR)
#undef TRACEJIT_OP_ENUMERATOR
};

struct OpInfo {
  const char* name;
  OpKind kind;
  uint8_t arity;  // Of an elementwise op.
  TypeClass types;
  uint8_t stages;
  Results results;
  uint8_t effects;
};

constexpr uint8_t StagesOf(OpKind kind) { return kind == OpKind::kPrimitive ? kAnywhere : kTraced; }

inline constexpr OpInfo kOpTable[] = {
#define TRACEJIT_ELEMENTWISE_ROW(op, name, kind, arity, types) \
  {name, OpKind::kind, arity, types, StagesOf(OpKind::kind), Results::kOne, kPure},
#define TRACEJIT_OTHER_ROW(op, name, stages, results, effects) \
  {name, OpKind::kOther, 0, kAllTypes, stages, Results::results, effects},
    TRACEJIT_ELEMENTWISE_OPS(TRACEJIT_ELEMENTWISE_ROW) TRACEJIT_OTHER_OPS(TRACEJIT_OTHER_ROW)
#undef TRACEJIT_ELEMENTWISE_ROW
#undef TRACEJIT_OTHER_ROW
};
inline constexpr int kOpCount = sizeof(kOpTable) / sizeof(OpInfo);

constexpr const OpInfo& Info(Op op) { return kOpTable[static_cast<int>(op)]; }
constexpr const char* Name(Op op) { return Info(op).name; }
constexpr bool IsElementwise(Op op) { return Info(op).kind != OpKind::kOther; }
// Whether the op has any of `effects`.
constexpr bool Has(Op op, unsigned effects) { return (Info(op).effects & effects) != 0; }
constexpr bool MayAppear(Op op, Stage stage) { return (Info(op).stages & stage) != 0; }
constexpr bool HasSeveralResults(Op op) { return Info(op).results == Results::kSeveral; }
constexpr bool IsComparison(Op op) {
  return op == Op::kEq || op == Op::kNe || op == Op::kLt || op == Op::kLe;
}
// Such ops make the next version of an array, and start with the operands of a kScatter.
constexpr bool IsScatter(Op op) { return op == Op::kScatter || op == Op::kOuterAdd; }
constexpr bool IsProduct(Op op) { return op == Op::kMatVec || op == Op::kOuterAdd; }
constexpr bool IsConversion(Op op) { return op == Op::kCast || op == Op::kBitcast; }

// The mode of a Float32 op on CUDA that the hardware's approximation computes, in every form of a
// program. Only an op that HasApproximation() may have it. It is never folded or expanded.
inline constexpr uint8_t kApproximate = 1;
constexpr bool HasApproximation(Op op) {
  using enum Op;
  return op == kSqrt || op == kRcp || op == kRsqrt || op == kExp || op == kExp2 || op == kLog ||
         op == kLog2 || op == kSin || op == kCos || op == kSigmoid || op == kMin || op == kMax;
}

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

#endif  // IR_BASE_OP_H_
