// Each formula is arranged so that nothing overflows, underflows or cancels where the term fits. In
// particular a seed meets the factors of a partial one by one, and Float16 is computed in Float32.

#include "ad/tape/partials.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "ad/tape/magnitude.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "ir/trace/fast_math.h"
#include "ir/trace/subgraph.h"

namespace tracejit::ad {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Beyond this, x * x + 1 is x * x in any precision.
constexpr double kFar = 0x1p30;

Value Scale2(const Value& seed, const Value& factor) { return Apply(Op::kScale2, seed, factor); }
Value Scale(const Value& seed, const Value& factor) { return Apply(Op::kScale, seed, factor); }
Value Rcp(const Value& x) { return Apply(Op::kRcp, x); }
Value Rsqrt(const Value& x) { return Apply(Op::kRsqrt, x); }
Value Sqrt(const Value& x) { return Apply(Op::kSqrt, x); }
Value Abs(const Value& x) { return Apply(Op::kAbs, x); }
Value Exp(const Value& x) { return Apply(Op::kExp, x); }
Value Log(const Value& x) { return Apply(Op::kLog, x); }
Value Sigmoid(const Value& x) { return Apply(Op::kSigmoid, x); }
Value Square(const Value& x) { return x * x; }

// The hardware's sine has an absolute error, which would swamp a slope that is then divided by a
// small angle.
Value Sin(const Value& x) {
  Value sine = Apply(Op::kSin, x);
  if (x.type() != Type::kFloat32 || !trace::HasFastMath(x.backend())) return sine;
  const Value angle = x.var();
  const Value square = angle * angle;
  const Value series = angle * (1 + square * (-1.0 / 6 + square * (1.0 / 120)));
  return ReplaceGrad(Select(square < 1.0 / 32, series, sine.var()), sine);
}

// These round once, so they are accurate near 1.
Value OneMinusSquare(const Value& x) { return Apply(Op::kFma, -x, x, Like(x, 1)); }
Value SquarePlus(const Value& x, double c) { return Apply(Op::kFma, x, x, Like(x, c)); }

// `seed / divisor`, and zero wherever `seed` is. Like Scale, it has the derivatives of the plain
// op.
Value Over(const Value& seed, const Value& divisor) {
  if (const Var& known = divisor.var(); known.is_literal()) {
    const double size = std::abs(ToDouble(known.type(), known.literal()));
    if (size > 0x1p-126 && size < 0x1p126) return Scale(seed, Rcp(divisor));
  }
  const Var zero = trace::LiteralLike(seed.var(), 0);
  const Var quotient = trace::Apply(Op::kDiv, seed.var(), divisor.var());
  Var result = trace::Apply(Op::kSelect, trace::Apply(Op::kEq, seed.var(), zero), zero, quotient);
  if (seed.tape() == nullptr && divisor.tape() == nullptr) return result;
  return RecordElementwise(Op::kDiv, std::move(result), {&seed, &divisor});
}

// Reflects to the right of 1/2, moves further right by the recurrence, and sums Stirling's series.
Value Trigamma(const Value& argument) {
  constexpr int kShift = 12;
  constexpr double kSeries[] = {7.0 / 6,  -691.0 / 2730, 5.0 / 66, -1.0 / 30,
                                1.0 / 42, -1.0 / 30,     1.0 / 6};
  const Value x = Cast(argument, Type::kFloat64);
  const Value reflects = x < 0.5;
  const Value z = Select(reflects, 1 - x, x);
  const Value r = Rcp(z + kShift);
  Value series = Like(x, 0);
  for (const double coefficient : kSeries) series = (series + coefficient) * (r * r);
  Value result = r * (series + 0.5 * r + 1);
  for (int k = kShift - 1; k >= 0; --k) result = result + Square(Rcp(z + k));
  const Value reflection = Square(pi / Apply(Op::kSin, pi * (x - Apply(Op::kRound, x))));
  return Cast(Apply(Op::kMerge, reflects, reflection - result, result), argument.type());
}

// The slope of log(exp(x) + exp(y)) by x. Equal infinities share it, as equal numbers do.
Value Share(const Value& x, const Value& y) {
  return Sigmoid(Select(Equal(x, y) & Equal(Abs(x.var()), kInfinity), Like(x, 0), x - y));
}

// 1 - tanh^2 cancels in the tails, though its derivative does not. Packets that have no lane there
// skip the other formula.
Value TanhSlope(const Value& x, const Value& tanh) {
  const Value usual = OneMinusSquare(tanh);
  const Value plain = usual.var();
  const Value sech = Rcp(Apply(Op::kCosh, x.var()));
  return ReplaceGrad(Apply(Op::kMerge, plain < 0.0625, sech * sech, plain), usual);
}

Value AtanTerm(const Value& seed, const Value& x) {
  const Value is_far = Abs(x.var()) > kFar;
  const Value factor = Rcp(Select(is_far, x, SquarePlus(x, 1)));
  return Scale(Scale(seed, factor), Select(is_far, factor, Like(x, 1)));
}

// `seed / sqrt(x * x + c)`.
Value OverRoot(const Value& seed, const Value& x, double c) {
  const Value size = Abs(x);
  return Over(seed, Select(size > kFar, size, Sqrt(SquarePlus(x, c))));
}

// It is zero at the origin and at infinity.
Value Atan2Term(const Value& seed, size_t i, const Value& y, const Value& x) {
  const Value scale = MagnitudeOf({y, x}).inverse;
  const Value v = y * scale;
  const Value u = x * scale;
  const Value squares = Apply(Op::kFma, u, u, v * v);
  const Value slope = (i == 0 ? u : -v) * Rcp(squares);
  const Value is_zero = Equal(squares, 0);
  return Scale(seed, Select(is_zero | Equal(squares, kInfinity), Like(x, 0), slope)) * scale;
}

// By the exponent, 0^0 has the slope that 0^y has to its right.
Value PowSlope(size_t i, const Value& x, const Value& y, const Value& power) {
  if (i == 0) return Scale(y, Apply(Op::kPow, x, y - 1));
  const Value is_zero = Equal(x, 0);
  return Scale(power, Log(Select(is_zero & Equal(y, 0), Like(x, 1), x)));
}

// Chain, for an op that does more to its seed than to pass it on or not. `r` is the op's result.
Value Term(Op op, size_t i, const Value& a, const Value& b, const Value& r, const Value& seed) {
  switch (op) {
      // clang-format off
    case Op::kMul:
    case Op::kFma:    return Scale(seed, i == 0 ? b : a);
    // Where the old seed suppressed the partial, it must suppress the partial's derivative too.
    case Op::kScaleAdd:
    case Op::kScale:  return i == 0 ? Scale(seed, b) : Scale2(seed, a);
    case Op::kScale2: return Scale2(seed, i == 0 ? b : a);
    case Op::kDiv:    return i == 0 ? Over(seed, b) : -Scale2(Over(seed, b), r);
    case Op::kSqrt:   return Scale(seed, 0.5 / r);
    case Op::kRcp:    return -Scale(Scale(seed, r), r);
    case Op::kRsqrt:  return Scale(Scale(Scale(seed, -0.5 * r), r), r);
    case Op::kCbrt:   return Scale(seed, (1.0 / 3) / (r * r));
    case Op::kExp:    return Scale(seed, r);
    case Op::kExp2:   return Scale(seed, r * ln2);
    case Op::kLog:    return Over(seed, a);
    case Op::kLog2:   return Over(seed, a) * (1 / ln2);
    case Op::kSin:    return Scale(seed, Apply(Op::kCos, a));
    case Op::kCos:    return Scale(seed, -Sin(a));
    case Op::kTan:    return Scale(seed, SquarePlus(r, 1));
    case Op::kAsin:   return Scale(seed, Rsqrt(OneMinusSquare(a)));
    case Op::kAcos:   return Scale(seed, -Rsqrt(OneMinusSquare(a)));
    case Op::kAtan:   return AtanTerm(seed, a);
    case Op::kSinh:   return Scale(seed, Apply(Op::kCosh, a));
    case Op::kCosh:   return Scale(seed, Apply(Op::kSinh, a));
    case Op::kTanh:   return Scale(seed, TanhSlope(a, r));
    case Op::kAsinh:  return OverRoot(seed, a, 1);
    case Op::kAcosh:  return OverRoot(seed, a, -1);
    case Op::kAtanh:  return Over(seed, OneMinusSquare(a));
    case Op::kErf:    return Scale(seed, 2 * inv_sqrtpi * Exp(-(a * a)));
    case Op::kErfinv: return Scale(seed, 0.5 / inv_sqrtpi * Exp(r * r));
    case Op::kLgamma: return Scale(seed, Apply(Op::kDigamma, a));
    case Op::kLog1p:  return Over(seed, 1 + a);
    case Op::kExpm1:  return Scale(seed, Exp(a));
    case Op::kErfc:   return Scale(seed, -2 * inv_sqrtpi * Exp(-(a * a)));
    case Op::kDigamma:   return Scale(seed, Trigamma(a));
    case Op::kSigmoid:   return Scale(seed, r * Sigmoid(-a));
    case Op::kSoftplus:  return Scale(seed, Sigmoid(a));
    case Op::kLogAddExp: return Scale(seed, i == 0 ? Share(a, b) : Share(b, a));
    case Op::kAtan2:  return Atan2Term(seed, i, a, b);
    case Op::kPow:    return Scale(seed, PowSlope(i, a, b, r));
    default:          FailInternal("'", Name(op), "' has no derivative");
      // clang-format on
  }
}

Value TermInAnyPrecision(Op op, size_t i, const Primals& primals, const Value& seed) {
  const auto& [a, b, c] = primals.operands;
  const Value& r = primals.result;
  const bool is_half = (a ? a : b ? b : r).type() == Type::kFloat16;
  // One product is rounded only once anyway.
  const bool is_product = (op == Op::kMul || op == Op::kFma) && seed.type() == Type::kFloat16;
  if (!is_half || is_product) return Term(op, i, a, b, r, seed);
  const auto wide = [](const Value& x) { return x ? Cast(x, Type::kFloat32) : x; };
  const Value x = wide(a);
  const Value y = wide(b);
  const Value result = a && r && Info(op).arity == 1 ? Apply(op, x) : wide(r);
  return Cast(Term(op, i, x, y, result, wide(seed)), seed.type());
}

// Whether a slope of the op tends to zero as an operand grows.
bool FlattensOut(Op op) {
  constexpr Op kOps[] = {Op::kDiv,   Op::kRcp,  Op::kRsqrt,   Op::kExp,      Op::kExp2,
                         Op::kTanh,  Op::kErf,  Op::kAtan,    Op::kAtan2,    Op::kPow,
                         Op::kExpm1, Op::kErfc, Op::kSigmoid, Op::kSoftplus, Op::kLogAddExp};
  return std::ranges::count(kOps, op) != 0;
}

}  // namespace

Value Chain(Op op, size_t i, const Primals& primals, const Value& seed) {
  const auto& [a, b, c] = primals.operands;
  const auto only_where = [&](const Value& mask, bool holds) {
    return holds ? Select(mask, seed, Like(seed, 0)) : Select(mask, Like(seed, 0), seed);
  };
  if ((op == Op::kFma || op == Op::kScaleAdd) && i == 2) return seed;
  switch (op) {
      // clang-format off
    case Op::kCopy:
    case Op::kCast:
    case Op::kAdd:      return seed;
    case Op::kSub:      return i == 0 ? seed : -seed;
    case Op::kNeg:      return -seed;
    case Op::kAbs:      return Select(a < 0, -seed, Select(Equal(a, Like(a, 0)), Like(seed, 0), seed));
    case Op::kCopySign: return Select(Equal(a, 0), Like(seed, 0), Select(Equal(a, primals.result), seed, -seed));
    case Op::kMin:      return only_where(a <= b, i == 0);
    case Op::kMax:      return only_where(a > b, i == 0);
    case Op::kFMin:     return only_where(Equal(a, primals.result), i == 0);
    case Op::kFMax:     return only_where(Equal(b, primals.result), i == 1);
    case Op::kSelect:   return only_where(a, i == 1);
    case Op::kMerge:    return i == 1 ? Apply(Op::kMerge, a, seed, Like(seed, 0)) : only_where(a, false);
    default:            return TermInAnyPrecision(op, i, primals, seed);
      // clang-format on
  }
}

Value ChainTangent(Op op, size_t i, const Primals& primals, const Value& tangent) {
  if (!FlattensOut(op)) return Chain(op, i, primals, tangent);
  const auto& [a, b, c] = primals.operands;
  const Value slope = Chain(op, i, {{a.var(), b.var()}, primals.result.var()}, Like(tangent, 1));
  const Value is_finite = Abs(tangent.var()) < kInfinity;
  const Value is_lost = Equal(slope, 0) & ~is_finite;
  return Chain(op, i, primals, Select(is_lost, Like(tangent, 0), tangent));
}

const Value* FactorOf(Op op, size_t i, const Primals& primals, const Value& seed) {
  const bool is_product = (op == Op::kMul || op == Op::kFma) && i < 2;
  if (!is_product || seed.type() == Type::kFloat16) return nullptr;
  const Value& factor = primals.operands[1 - i];
  // The two terms of a square share one product.
  if (factor.var() == primals.operands[i].var()) return nullptr;
  return factor.type() == seed.type() ? &factor : nullptr;
}

// Applies the rule once to stand-ins, and looks which of them its formula reaches.
unsigned PrimalsNeeded(Op op, size_t i) {
  constexpr uint8_t kIsKnown = 16;
  static constinit std::array<std::array<std::atomic<uint8_t>, 3>, kOpCount> table = {};
  std::atomic<uint8_t>& entry = table[static_cast<size_t>(op)][i];
  if (const uint8_t known = entry.load(std::memory_order_relaxed); known != 0) return known;

  const auto stand_in = [](Type type) {
    return trace::OpaqueCopy(trace::Literal(BackendId::kCpu, type, 0));
  };
  const bool selects = op == Op::kSelect || op == Op::kMerge;
  const std::array<Var, 4> vars = {stand_in(selects ? Type::kBool : Type::kFloat64),
                                   stand_in(Type::kFloat64), stand_in(Type::kFloat64),
                                   stand_in(Type::kFloat64)};
  const Value term = Chain(op, i, {{vars[0], vars[1], vars[2]}, vars[3]}, stand_in(Type::kFloat64));
  uint8_t needed = kIsKnown;
  const auto nodes = trace::CopySubgraph({term.var()}, [](const Node&) { return true; });
  for (const trace::NodeCopy& node : *nodes) {
    const size_t position = std::ranges::find(vars, node.var) - vars.begin();
    if (position < vars.size()) needed |= 1U << position;
  }
  entry.store(needed, std::memory_order_relaxed);
  return needed;
}

}  // namespace tracejit::ad
