#include "ir/trace/fused_reduce.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/base/origin.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"
#include "ir/trace/subgraph.h"

namespace tracejit::trace {
namespace {

// A smaller array stays in the cache, where storing it costs less than tracing a loop.
constexpr uint32_t kFewestElements = 1 << 19;
constexpr size_t kLongestFormula = 512;
// Neighbouring lanes take neighbouring elements, in groups of at least this many.
constexpr uint32_t kGroup = 16;
constexpr uint32_t kFewestSteps = 8;
// Short runs keep float sums accurate, and give many lanes.
constexpr uint32_t kMostSteps = 64;

uint32_t DivideUp(uint32_t a, uint32_t b) { return a / b + (a % b != 0 ? 1 : 0); }

Var With(Op op, const Var& a, uint32_t b) {
  if (b == 1 && op == Op::kMod) return LiteralLike(a, 0);
  return Apply(op, a, LiteralLike(a, b));
}

// The position of an element in an array of shape (outer, length, inner).
struct Position {
  Var outer, along, inner;
};

// Records the formula of an array again, for the element at one position.
class Element {
 public:
  Element(const Routine& shape, const Position& at) : shape_(shape), at_(at) {
    row_ = Apply(Op::kAdd, With(Op::kMul, at.outer, shape.length), at.along);
    index_ = Apply(Op::kAdd, With(Op::kMul, row_, shape.inner), at.inner);
  }

  Var Compute(const std::vector<NodeCopy>& nodes) {
    for (const NodeCopy& node : nodes) {
      VarList x;
      for (const Var& operand : node.operands) {
        x.push_back(node.op == Op::kGather && x.empty() ? operand : Find(operand));
      }
      values_[node.var.id()] = Record(node, x);
    }
    return values_.at(nodes.back().var.id());
  }

 private:
  Var Find(const Var& var) const {
    if (const auto known = values_.find(var.id()); known != values_.end()) return known->second;
    return var.width() == 1 ? var : Gather(var, index_, True(var.backend()));
  }

  // Broadcasts take the index apart again, and its parts are at hand.
  Var KnownPart(Op op, const Var& number, const Var& divisor) const {
    if (number == index_ && divisor.Is(shape_.inner)) return op == Op::kDiv ? row_ : at_.inner;
    if (number == row_ && divisor.Is(shape_.length)) return op == Op::kDiv ? at_.outer : at_.along;
    if (number != index_ || !divisor.Is(uint64_t{shape_.length} * shape_.inner)) return {};
    return op == Op::kDiv ? at_.outer
                          : Apply(Op::kAdd, With(Op::kMul, at_.along, shape_.inner), at_.inner);
  }

  Var Record(const NodeCopy& node, const VarList& x) const {
    const ScopedOrigin origin(node.var.node()->origin);
    if (node.op == Op::kLane) return index_;
    if (node.op == Op::kGather) return Gather(x[0], x[1], x[2]);
    if (node.op == Op::kCheck)
      return RecordCheck(static_cast<Access>(node.mode), x[0], x[1], x[2], node.bits);
    if (node.op == Op::kDiv || node.op == Op::kMod) {
      if (Var part = KnownPart(node.op, x[0], x[1])) return part;
    }
    return RecordAgain(FormulaOf(node), x);
  }

  const Routine& shape_;
  Position at_;
  Var row_;
  Var index_;
  absl::flat_hash_map<uint64_t, Var> values_;
};

// The nodes that compute `array` lane by lane. Empty if there are too many, or if one of them is
// also gathered from, since that is stored anyway.
std::vector<NodeCopy> FormulaOf(const Var& array) {
  auto nodes = CopySubgraph(
      {array},
      [&](const Node& node) {
        return node.width == array.width() &&
               (IsElementwise(node.op) || node.op == Op::kLane || node.op == Op::kCopy ||
                node.op == Op::kMerge || node.op == Op::kGather || node.op == Op::kCheck);
      },
      kLongestFormula);
  if (!nodes) return {};
  for (const NodeCopy& node : *nodes) {
    const auto is_source = [&](const NodeCopy& other) { return other.var == node.operands[0]; };
    if (node.op == Op::kGather && std::any_of(nodes->begin(), nodes->end(), is_source)) return {};
  }
  return *std::move(nodes);
}

// As the gradient of a layer's bias does. The products of that layer then need the array stored.
bool FollowsProduct(const std::vector<NodeCopy>& formula) {
  const Graph lock;
  return std::ranges::any_of(formula, [&](const NodeCopy& node) {
    return IsElementwise(node.op) && std::ranges::any_of(node.operands, [&](const Var& operand) {
             const Node& source = *operand.node();
             return source.op == Op::kRoutine && source.width == node.var.node()->width &&
                    source.extra->routine.kind == Routine::Kind::kMatmul;
           });
  });
}

}  // namespace

Var FusedReduce(const Routine& routine, const Var& array) {
  // The lanes are (outer, run, group), where a group spans the inner axis or a stretch of a row.
  const bool along_rows = routine.inner == 1;
  const uint32_t stride = along_rows ? kGroup : 1;
  const uint32_t group = along_rows ? kGroup : routine.inner;
  if (array.width() < kFewestElements || group < kGroup || routine.length < kFewestSteps * stride ||
      array.width() != uint64_t{routine.outer} * routine.length * routine.inner ||
      array.scope() != nullptr || trace_state.scope != nullptr || array.type() != routine.type ||
      routine.type == Type::kFloat16 || routine.op == ReduceOp::kNone ||
      !IsIn(routine.type, Info(CombiningOp(routine.op)).types)) {
    return {};
  }
  const std::vector<NodeCopy> formula = FormulaOf(array);
  if (formula.empty() || (!along_rows && FollowsProduct(formula))) return {};

  const uint32_t runs = DivideUp(routine.length, stride * kMostSteps);
  const uint32_t steps = DivideUp(routine.length, stride * runs);
  const BackendId backend = array.backend();
  const Var lane = Lanes(backend, routine.outer * runs * group);
  const Var member = With(Op::kMod, lane, group);
  const Var run = With(Op::kDiv, lane, group);
  const Var zero = LiteralLike(lane, 0);
  const Var identity = Literal(backend, routine.type, Identity(routine.op, routine.type));

  Body body = {Scope::Body(nullptr), {}, {}, {}};
  body.mask = Parameter(body.scope.get(), True(backend));
  body.parameters = {Parameter(body.scope.get(), zero), Parameter(body.scope.get(), identity)};
  {
    const ScopedContext context(body.scope.get(), body.mask, /*strict=*/false);
    const Var& step = body.parameters[0];
    const Var start = Apply(Op::kAdd, With(Op::kMul, With(Op::kMod, run, runs), steps * stride),
                            along_rows ? member : zero);
    const Var along = Apply(Op::kAdd, start, With(Op::kMul, step, stride));
    const bool fits = runs * steps * stride == routine.length;
    const Position at = {With(Op::kDiv, run, runs),
                         fits ? along : With(Op::kMin, along, routine.length - 1),
                         along_rows ? zero : member};
    Var value = Element(routine, at).Compute(formula);
    if (!fits) value = Apply(Op::kSelect, With(Op::kLt, along, routine.length), value, identity);
    body.results = {With(Op::kAdd, step, 1),
                    Apply(CombiningOp(routine.op), body.parameters[1], value),
                    With(Op::kLt, step, steps)};
  }
  const Var partial =
      MakeLoop(body, {zero, identity}, True(backend), {.width = lane.width()}).results[1];

  Routine rest = routine;
  rest.length = runs * stride;
  const Var partials = Broadcast(partial, lane.width());
  return rest.length == 1 ? partials : RunRoutine(rest, {partials});
}

}  // namespace tracejit::trace
