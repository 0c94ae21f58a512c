#include "ad/tape/partials.h"

#include <algorithm>
#include <atomic>
#include <numbers>

#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/subgraph.h"

namespace tracejit::ad {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::pi;

Value Scale(const Value& seed, const Value& factor) { return Apply(Op::kScale, seed, factor); }
Value Rcp(const Value& x) { return Apply(Op::kRcp, x); }
Value Rsqrt(const Value& x) { return Apply(Op::kRsqrt, x); }
Value Exp(const Value& x) { return Apply(Op::kExp, x); }
Value Log(const Value& x) { return Apply(Op::kLog, x); }

// Reflects to the right of 1/2, moves further right by the recurrence, and sums Stirling's series.
Value Digamma(const Value& argument) {
  constexpr int kShift = 12;
  constexpr double kSeries[] = {1.0 / 12,  -691.0 / 32760, 1.0 / 132, -1.0 / 240,
                                1.0 / 252, -1.0 / 120,     1.0 / 12};
  const Value x = Cast(argument, Type::kFloat64);
  const Value reflects = x < 0.5;
  const Value z = Select(reflects, 1 - x, x);
  const Value r = Rcp(z + kShift);
  Value series = Like(x, 0);
  for (const double coefficient : kSeries) series = (series + coefficient) * (r * r);
  Value result = Log(z + kShift) - 0.5 * r - series;
  for (int k = 0; k < kShift; ++k) result = result - Rcp(z + k);
  const Value reflection = pi / Apply(Op::kTan, pi * (x - Apply(Op::kRound, x)));
  return Cast(Select(reflects, result - reflection, result), argument.type());
}

// The partial derivative of an op whose seed is simply scaled by it.
Value Partial(Op op, size_t i, const Value& a, const Value& b, const Value& result) {
  switch (op) {
      // clang-format off
    case Op::kMul:
    case Op::kFma:    return i == 0 ? b : a;
    case Op::kSqrt:   return 0.5 / result;
    case Op::kRcp:    return -(result * result);
    case Op::kRsqrt:  return -0.5 * result * (result * result);
    case Op::kCbrt:   return (1.0 / 3) / (result * result);
    case Op::kExp:    return result;
    case Op::kExp2:   return result * ln2;
    case Op::kLog:    return Rcp(a);
    case Op::kLog2:   return (1 / ln2) / a;
    case Op::kSin:    return Apply(Op::kCos, a);
    case Op::kCos:    return -Apply(Op::kSin, a);
    case Op::kTan:    return 1 + result * result;
    case Op::kAsin:   return Rsqrt((1 - a) * (1 + a));
    case Op::kAcos:   return -Rsqrt((1 - a) * (1 + a));
    case Op::kAtan:   return Rcp(1 + a * a);
    case Op::kSinh:   return Apply(Op::kCosh, a);
    case Op::kCosh:   return Apply(Op::kSinh, a);
    case Op::kTanh:   return (1 - result) * (1 + result);
    case Op::kAsinh:  return Rsqrt(a * a + 1);
    case Op::kAcosh:  return Rsqrt((a - 1) * (a + 1));
    case Op::kAtanh:  return Rcp((1 - a) * (1 + a));
    case Op::kErf:    return 2 * inv_sqrtpi * Exp(-(a * a));
    case Op::kErfinv: return 0.5 / inv_sqrtpi * Exp(result * result);
    case Op::kLgamma: return Digamma(a);
    case Op::kAtan2:  return (i == 0 ? b : -a) * Rcp(a * a + b * b);
    case Op::kPow:    return i == 0 ? Scale(b, Apply(Op::kPow, a, b - 1)) : Scale(result, Log(a));
    default:          FailInternal("'", Name(op), "' has no derivative");
      // clang-format on
  }
}

}  // namespace

Value Chain(Op op, size_t i, const Primals& primals, const Value& seed) {
  const auto& [a, b, c] = primals.operands;
  const auto only_where = [&](const Value& mask, bool holds) {
    return holds ? Select(mask, seed, Like(seed, 0)) : Select(mask, Like(seed, 0), seed);
  };
  if (op == Op::kFma && i == 2) return seed;
  switch (op) {
      // clang-format off
    case Op::kCopy:
    case Op::kCast:
    case Op::kAdd:      return seed;
    case Op::kSub:      return i == 0 ? seed : -seed;
    case Op::kNeg:      return -seed;
    case Op::kDiv:      return i == 0 ? Scale(seed, Rcp(b)) : -Scale(Scale(seed, Rcp(b)), primals.result);
    case Op::kAbs:      return Select(a < 0, -seed, Select(Equal(a, Like(a, 0)), Like(seed, 0), seed));
    case Op::kCopySign: return Select(Equal(a, primals.result), seed, -seed);
    case Op::kMin:      return only_where(a <= b, i == 0);
    case Op::kMax:      return only_where(a > b, i == 0);
    case Op::kFMin:     return only_where(Equal(a, primals.result), i == 0);
    case Op::kFMax:     return only_where(Equal(b, primals.result), i == 1);
    case Op::kSelect:   return only_where(a, i == 1);
    case Op::kMerge:    return i == 1 ? Apply(Op::kMerge, a, seed, Like(seed, 0)) : only_where(a, false);
    // Where the old seed suppressed the partial, it must suppress the partial's derivative too.
    case Op::kScale:    return i == 0 ? Scale(seed, b) : Apply(Op::kScale2, seed, a);
    case Op::kScale2:   return Apply(Op::kScale2, seed, i == 0 ? b : a);
    default:            return Scale(seed, Partial(op, i, a, b, primals.result));
      // clang-format on
  }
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
