#include "ad/rules/reduce.h"

#include <string>
#include <utility>
#include <vector>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "ad/tape/plain_rule.h"
#include "ad/tape/rule.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "ir/trace/formula_cache.h"
#include "ir/trace/fused_reduce.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

using Kind = Routine::Kind;

// The position of each lane in an array of shape (outer, length, inner).
struct Positions {
  Positions(BackendId backend, uint32_t outer, uint32_t length, uint32_t inner)
      : lane(trace::Lanes(backend, outer * length * inner)),
        row(inner == 1 ? lane : lane / inner),
        outer_index(outer == 1 ? Like(lane, 0) : row / length),
        index(outer == 1 ? row : row % length),
        inner_index(inner == 1 ? Like(lane, 0) : lane % inner) {}

  Value lane, row, outer_index, index, inner_index;
};

Var SpreadIndex(const Routine& shape, BackendId backend) {
  const auto trace = [&]() -> trace::Formulas {
    const Positions at(backend, shape.outer, shape.length, shape.inner);
    return {trace::Broadcast((at.outer_index * shape.inner + at.inner_index).var(),
                             shape.outer * shape.length * shape.inner)};
  };
  return trace::FindOrTrace(trace::FormulaKind::kSpread, backend,
                            {shape.outer, shape.length, shape.inner}, trace)[0];
}

class SpreadRule : public PlainRule {
 public:
  explicit SpreadRule(const Routine& sum) : sum_(sum) {}

  std::string name() const override { return "broadcast"; }
  const Routine* routine() const override { return &sum_; }

  std::vector<Value> Forward(const RuleCall& call) override {
    return {Spread(sum_, call.seeds[0])};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const Value& seed = call.seeds[0];
    if (Scope::BodyOf(seed.var().scope()) == nullptr) {
      const uint32_t width = sum_.outer * sum_.length * sum_.inner;
      return adjoints.Add(0, RunRoutine(sum_, {Broadcast(seed, width)}));
    }
    // A loop has no whole array to sum.
    Accumulator accumulator = adjoints.Borrow(0);
    accumulator.sum =
        ScatterUnchecked(ReduceOp::kAdd, accumulator.sum, seed, SpreadIndex(sum_, seed.backend()),
                         trace::True(seed.backend()));
    adjoints.Return(0, std::move(accumulator));
  }

 private:
  Routine sum_;
};

Routine WithOp(Routine routine, ReduceOp op, Type type) {
  routine.op = op;
  routine.type = type;
  return routine;
}

// Sums, running sums and matrix products.
class LinearRule : public PlainRule {
 public:
  explicit LinearRule(const Routine& routine) : routine_(routine) {}

  std::string name() const override {
    return routine_.kind == Kind::kReduce ? "sum"
           : routine_.kind == Kind::kScan ? "prefix_sum"
                                          : "matmul";
  }
  const Routine* routine() const override { return &routine_; }

  std::vector<Value> Forward(const RuleCall& call) override {
    if (routine_.kind != Kind::kMatmul) return {RunRoutine(routine_, {call.seeds[0]})};
    const auto& [a, b] = std::pair(call.seeds[0], call.seeds[1]);
    return {AddTerms(a ? RunRoutine(routine_, {a, call.inputs[1]}) : Value(),
                     b ? RunRoutine(routine_, {call.inputs[0], b}) : Value())};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    if (Scope::BodyOf(call.seeds[0].var().scope()) != nullptr) {
      Fail(ErrorKind::kRuntime,
           "tracejit: each lane of a symbolic loop has its own gradient, which ",
           "cannot pass through ", name(), "(). Use mode=\"evaluated\".");
    }
    const Value seed = Broadcast(call.seeds[0], static_cast<uint32_t>(routine_.output_width()));
    if (routine_.kind == Kind::kReduce && routine_.output_width() == 1)
      return adjoints.Add(0, Broadcast(seed, Extent::Free(call.inputs[0].free_width())));
    if (routine_.kind == Kind::kReduce) return adjoints.Add(0, Spread(routine_, seed));
    if (routine_.kind == Kind::kScan) {
      Routine reversed = routine_;
      reversed.reverse = !routine_.reverse;
      return adjoints.Add(0, RunRoutine(reversed, {seed}));
    }
    const Value& a = call.inputs[0];
    const Value& b = call.inputs[1];
    const Routine& r = routine_;
    if (adjoints.Wants(0)) {
      adjoints.Add(0, r.transpose_a
                          ? Product(b, r.transpose_b, seed, true, r.length, r.inner, r.outer)
                          : Product(seed, false, b, !r.transpose_b, r.outer, r.inner, r.length));
    }
    if (adjoints.Wants(1)) {
      adjoints.Add(1, r.transpose_b
                          ? Product(seed, true, a, r.transpose_a, r.inner, r.outer, r.length)
                          : Product(a, !r.transpose_a, seed, false, r.length, r.outer, r.inner));
    }
  }

 private:
  Value Product(const Value& a, bool transpose_a, const Value& b, bool transpose_b, uint32_t outer,
                uint32_t length, uint32_t inner) const {
    Routine product = routine_;
    product.transpose_a = transpose_a;
    product.transpose_b = transpose_b;
    product.outer = outer;
    product.length = length;
    product.inner = inner;
    return RunRoutine(product, {a, b});
  }

  Routine routine_;
};

// The functions below have the derivatives of a routine, to any order and with zeros among the
// factors. Their values are never computed, unless a derivative needs a part.

Value ExtremumFormula(const Routine& routine, const Value& x, const Var& result) {
  const Value ties = Equal(x, Spread(routine, result));
  const Value count =
      RunRoutine(WithOp(routine, ReduceOp::kAdd, Type::kUInt32), {Cast(ties, Type::kUInt32)});
  const Value sum =
      RunRoutine(WithOp(routine, ReduceOp::kAdd, x.type()), {Select(ties, x, Like(x, 0))});
  return sum / Cast(count, x.type());
}

Value ElementOr(const Value& x, const Value& index, const Value& exists, ReduceOp op) {
  const Var identity = trace::Literal(x.backend(), x.type(), Identity(op, x.type()));
  return Select(exists, GatherUnchecked(x, index.var(), exists.var()), identity);
}

// Multiplies the two halves of each line until one element is left.
Value ProductFormula(const Routine& routine, Value x) {
  for (uint32_t length = PinWidth(routine.length); length > 1;) {
    const uint32_t half = length - length / 2;
    const Positions at(x.backend(), routine.outer, half, routine.inner);
    const Value first = (at.outer_index * length + at.index) * routine.inner + at.inner_index;
    x = GatherUnchecked(x, first.var()) *
        ElementOr(x, first + half * routine.inner, at.index + half < length, ReduceOp::kMul);
    length = half;
  }
  return x;
}

// Combines each element with one at twice the distance of the time before.
Value ScanFormula(const Routine& routine, Value x) {
  const Positions at(x.backend(), routine.outer, routine.length, routine.inner);
  const auto earlier = [&](const Value& values, uint32_t distance) {
    const uint32_t offset = distance * routine.inner;
    return routine.reverse ? ElementOr(values, at.lane + offset,
                                       at.index < routine.length - distance, routine.op)
                           : ElementOr(values, at.lane - offset, at.index >= distance, routine.op);
  };
  for (uint64_t distance = 1; distance < routine.length; distance *= 2) {
    x = Apply(CombiningOp(routine.op), earlier(x, static_cast<uint32_t>(distance)), x);
  }
  return routine.exclusive ? earlier(x, 1) : x;
}

Var RunPrimal(const Routine& routine, absl::Span<const Value> inputs) {
  if (routine.kind == Kind::kReduce && uint64_t{routine.outer} * routine.inner == 1) {
    return trace::Reduce(routine.op, inputs[0].var());
  }
  if (routine.kind == Kind::kReduce) {
    if (Var fused = trace::FusedReduce(routine, inputs[0].var())) return fused;
  }
  std::vector<Var> vars;
  for (const Value& input : inputs) vars.push_back(input.var());
  return trace::RunRoutine(routine, vars);
}

}  // namespace

Value Spread(const Routine& shape, const Value& x) {
  if (x.free_width() == 1)
    return Broadcast(x, Extent::Free(shape.outer * shape.length * shape.inner));
  const Var index = SpreadIndex(shape, x.backend());
  // The derivative of a loop or a branch works lane by lane.
  if (x.tape() == nullptr || trace_state.scope != nullptr || index.free_width() == 0) {
    return GatherUnchecked(x, index);
  }
  const Routine sum = {.kind = Kind::kReduce,
                       .type = x.type(),
                       .op = ReduceOp::kAdd,
                       .outer = shape.outer,
                       .length = shape.length,
                       .inner = shape.inner};
  return AttachOne(MakeRef<SpreadRule>(sum), {x},
                   trace::Gather(x.var(), index, trace::True(x.backend())), 0);
}

Value Reduce(ReduceOp op, const Value& x) {
  if (x.tape() == nullptr) return trace::Reduce(op, x.var());
  return RunRoutine({.kind = Kind::kReduce, .type = x.type(), .op = op, .length = x.free_width()},
                    {x});
}

Value RunRoutine(const Routine& routine, absl::Span<const Value> inputs) {
  const Var result = RunPrimal(routine, inputs);
  if (!IsFloat(result.type()) || !NeedsRecording(inputs)) return result;
  if (routine.kind == Kind::kMatmul) return AttachOne(MakeRef<LinearRule>(routine), inputs, result);
  const Value x(trace::Expose(inputs[0].var()), inputs[0].tape());
  if (routine.op == ReduceOp::kAdd || x.free_width() == 0) {
    return AttachOne(MakeRef<LinearRule>(WithOp(routine, ReduceOp::kAdd, routine.type)), {x},
                     result, 0);
  }
  if (routine.kind == Kind::kScan) return ReplaceGrad(result, ScanFormula(routine, x));
  return ReplaceGrad(result, routine.op == ReduceOp::kMul ? ProductFormula(routine, x)
                                                          : ExtremumFormula(routine, x, result));
}

}  // namespace tracejit::ad
