// Gathers, and scatters that add or overwrite. Each of these is linear, and is its own derivative.

#include "ad/rules/memory.h"

#include <array>
#include <cmath>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ad/tape/ops.h"
#include "ad/tape/plain_rule.h"
#include "ad/tape/rule.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "ir/trace/fast_math.h"
#include "ir/trace/memory.h"
#include "ir/trace/reindex.h"
#include "ir/trace/stencil.h"

namespace tracejit::ad {
namespace {

constexpr uint64_t kKeepAllButFirst = ~uint64_t{1};
constexpr uint64_t kKeepAllButTwo = ~uint64_t{3};

bool InBody(const Var& var) { return Scope::BodyOf(var.scope()) != nullptr; }

Value OrZeros(const Value& seed, const Value& like) { return seed ? seed : Like(like, 0); }

// The seeds of a stencil's points are multiples of one array. If that is shifted first, and they
// are multiplied afterwards, none of them is stored.
Value Shifted(const Value& seed, const trace::Shift& shift) {
  constexpr size_t kMostFactors = 4;
  absl::InlinedVector<Var, kMostFactors> factors;
  Value array = seed;
  while (seed.tape() == nullptr && factors.size() < kMostFactors) {
    trace::Multiple multiple = trace::AsMultiple(array.var());
    if (!multiple.array) break;
    array = std::move(multiple.array);
    factors.push_back(std::move(multiple.factor));
  }
  Value shifted = GatherUnchecked(array, shift.index, shift.mask);
  bool is_negative = false;
  for (const Var& factor : std::views::reverse(factors)) {
    shifted = shifted * factor;
    is_negative ^= std::signbit(ToDouble(factor.type(), factor.literal()));
  }
  // What no lane reads gets a zero without a sign.
  return is_negative ? Select(shift.mask, shifted, Like(shifted, 0)) : shifted;
}

// Inputs: array, index, mask.
class GatherRule : public Rule {
 public:
  std::string name() const override { return "gather"; }
  std::optional<uint64_t> variant() const override { return 0; }
  Use use_of(size_t input) const override { return input == 0 ? Use::kRead : Use::kLane; }

  std::vector<Value> Forward(const RuleCall& call) override {
    return {GatherUnchecked(call.seeds[0], call.inputs[1].var(), call.inputs[2].var())};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const Value& seed = call.seeds[0];
    const Var& index = call.inputs[1].var();
    const Var& mask = call.inputs[2].var();
    // The transpose of a stencil is a stencil, which fuses with what follows and shares no element.
    if (!call.per_lane && seed.var().scope() == nullptr &&
        seed.free_width() == index.free_width()) {
      const auto shifts = trace::InverseShiftsOf(index, mask, call.inputs[0].free_width());
      for (const trace::Shift& shift : shifts) adjoints.Add(0, Shifted(seed, shift));
      if (!shifts.empty()) return;
    }
    Accumulator accumulator = adjoints.Borrow(0);
    accumulator.sum = ScatterUnchecked(ReduceOp::kAdd, accumulator.sum, seed, index, mask);
    adjoints.Return(0, std::move(accumulator));
  }
};

// Inputs: array, value, index, mask. If it overwrites, no two active lanes have the same index.
class ScatterRule : public PlainRule {
 public:
  ScatterRule(ReduceOp op, bool disjoint) : op_(op), disjoint_(disjoint) {}

  std::string name() const override { return op_ == ReduceOp::kAdd ? "scatter_add" : "scatter"; }
  // Which lane wins an element depends on the others.
  std::optional<uint64_t> variant() const override {
    return op_ == ReduceOp::kAdd ? std::optional<uint64_t>(0) : std::nullopt;
  }
  std::optional<uint64_t> whole_variant() const override { return disjoint_ ? 1 : 0; }
  Use use_of(size_t input) const override { return input == 0 ? Use::kWrite : Use::kLane; }
  bool writes(size_t /*output*/) const override { return true; }

  std::vector<Value> Forward(const RuleCall& call) override {
    const Value array = call.seeds[0] ? call.seeds[0] : call.inputs[0].var();
    if (op_ == ReduceOp::kAdd && !call.seeds[1]) return {array};
    return {Apply(array, OrZeros(call.seeds[1], array), call, disjoint_ && call.seeds[0])};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const Value& seed = call.seeds[0];
    if (adjoints.Wants(1)) {
      const Value read = GatherUnchecked(seed, call.inputs[2].var(), call.inputs[3].var());
      adjoints.Add(
          1, InBody(read.var()) || InBody(seed.var()) ? read : Broadcast(read, LanesOf(call)));
    }
    if (adjoints.Wants(0)) {
      adjoints.Add(0, op_ == ReduceOp::kAdd ? seed : Apply(seed, Like(seed, 0), call, false));
    }
  }

  static Value Record(ReduceOp op, const Value& array, const Value& value, const Var& index,
                      const Var& mask, bool disjoint) {
    const Var result = trace::Scatter(op, array.var(), value.var(), index, mask, disjoint);
    if (array.tape() == nullptr && value.tape() == nullptr) return result;
    return AttachOne(MakeRef<ScatterRule>(op, disjoint), {array, value, index, mask}, result,
                     kKeepAllButTwo);
  }

 private:
  static Extent LanesOf(const RuleCall& call) {
    uint32_t lanes = 1;
    for (const Value& input : call.inputs.subspan(1))
      lanes = lanes == 1 ? input.free_width() : lanes;
    return Extent::Free(lanes);
  }

  Value Apply(const Value& array, const Value& value, const RuleCall& call, bool disjoint) const {
    const Value wide = InBody(array.var()) ? value : Broadcast(value, LanesOf(call));
    return Record(op_, array, wide, call.inputs[2].var(), call.inputs[3].var(), disjoint);
  }

  ReduceOp op_;
  bool disjoint_;
};

// `mask`, without the lanes whose element a higher lane writes too.
Var LastWriters(uint32_t size, uint32_t lanes, const Var& index, const Var& mask) {
  if (lanes <= 1 ||
      (index.free_width() == lanes &&
       (trace::IsOneToOne(index) || trace::IsKnownOneToOne(index, trace::True(index.backend())))))
    return mask;
  const Var lane = trace::Lanes(index.backend(), Extent::Free(lanes));
  const Var nobody = trace::Literal(index.backend(), Type::kUInt32, 0, Extent::Free(size));
  const Var last = trace::Scatter(ReduceOp::kMax, nobody, lane, index, mask);
  return trace::Apply(Op::kAnd, mask,
                      trace::Apply(Op::kEq, trace::Gather(last, index, mask), lane));
}

// The functions below have the derivatives of a scatter, to any order, though not its rounding.

Value ExtremumFormula(const Value& array, const Value& value, const Var& index, const Var& mask,
                      const Var& result) {
  const Var ties = (Value(mask) & Equal(value, trace::Gather(result, index, mask))).var();
  const Value stays = Equal(array, result);
  const Value sum =
      ScatterUnchecked(ReduceOp::kAdd, Select(stays, array, Like(array, 0)), value, index, ties);
  const Var one = trace::Literal(index.backend(), Type::kUInt32, 1);
  const Var count =
      trace::Scatter(ReduceOp::kAdd, Cast(stays, Type::kUInt32).var(), one, index, ties);
  return sum / Cast(trace::Apply(Op::kMax, count, one), array.type());
}

// Factors other than zero go through their logarithms. The product of those that are zero comes
// from their power sums by Newton's identities, which covers derivatives up to the order
// kMostZeros.
Value ProductFormula(const Value& array, const Value& value, const Var& index, const Var& mask) {
  constexpr int kMostZeros = 6;
  const Value zeros = trace::ZerosLike(array.var());
  const auto sum = [&](const Value& term, const Value& lanes) {
    return ScatterUnchecked(ReduceOp::kAdd, zeros, term, index, lanes.var());
  };
  const Value is_zero = Value(mask) & Equal(value, 0);
  const Value is_other = Value(mask) & ~is_zero;
  const Value others =
      trace::Scatter(ReduceOp::kMul, (zeros + 1).var(), value.var(), index, is_other.var());
  const trace::ExactRounding exact(value.backend());  // So that `change` is 1.
  const Value change = Apply(Op::kExp, sum(Apply(Op::kLog, value / value.var()), is_other));

  const Value count = sum(Like(value, 1), is_zero);
  std::vector<Value> power_sums;
  std::vector<Value> symmetric = {zeros + 1};
  Value power = value;
  Value product = Select(Equal(count, 0), symmetric[0], zeros);
  for (int n = 1; n <= kMostZeros; ++n, power = power * value) {
    power_sums.push_back(sum(power, is_zero));
    Value next = zeros;
    for (int i = 1; i <= n; ++i)
      next = next + (i % 2 == 1 ? 1.0 : -1.0) / n * symmetric[n - i] * power_sums[i - 1];
    symmetric.push_back(next);
    product = Select(Equal(count, n), next, product);
  }
  return array * others * change * product;
}

// What each lane of an exchange gets if they go in order: the value of the previous one with its
// index.
Value ExchangedInOrder(const Value& array, const Value& value, const Var& index, const Var& mask) {
  const uint32_t lanes = trace::LaneSpec("scatter_exch", {&value.var(), &index, &mask}).width;
  const Value key = Broadcast(Select(mask, index, Like(index, kMaxWidth)), lanes);
  const Routine sort = {.kind = Routine::Kind::kArgsort, .type = Type::kUInt32, .length = lanes};
  const Var order = trace::RunRoutine(sort, {key.var()});
  const Value lane = trace::Lanes(index.backend(), lanes);
  const Var rank = trace::Scatter(ReduceOp::kNone, trace::ZerosLike(order), lane.var(), order,
                                  trace::True(index.backend()));
  const Var previous = trace::Gather(order, (Value(rank) - 1).var(), (Value(rank) > 0).var());
  const Value follows =
      Value(mask) & (Value(rank) > 0) & Equal(GatherUnchecked(key, previous), key);
  return Select(follows, GatherUnchecked(Broadcast(value, lanes), previous),
                GatherUnchecked(array, index, mask));
}

// A loop that needs such a derivative is run in evaluated mode instead.
Ref<Rule> RefuseInBody(const char* call) {
  return Refusal(
      absl::StrCat("tracejit.", call,
                   "(): a traversal from inside a symbolic loop cannot pass through this "
                   "write. Use mode=\"evaluated\"."));
}

}  // namespace

Value GatherUnchecked(const Value& array, const Var& index, const Var& mask) {
  static Rule* const kRule = MakeRef<GatherRule>().Leak();
  const Var result = trace::Gather(array.var(), index, mask);
  if (array.tape() == nullptr) return result;
  return AttachOne(Ref<Rule>(kRule), {array, index, mask}, result, kKeepAllButFirst);
}

Value GatherUnchecked(const Value& array, const Var& index) {
  return GatherUnchecked(array, index, trace::True(index.backend()));
}

Value ScatterUnchecked(ReduceOp op, const Value& array, const Value& value, const Var& index,
                       const Var& mask, bool disjoint) {
  if (op == ReduceOp::kAdd || !NeedsRecording({array, value})) {
    return ScatterRule::Record(op, array, value, index, mask, disjoint);
  }
  const NodeSpec lanes = trace::LaneSpec("scatter", {&value.var(), &index, &mask});
  const bool in_body = InBody(array.var()) || Scope::BodyOf(lanes.scope) != nullptr;
  const auto context = ScopedContext::NotStrict();
  if (op == ReduceOp::kNone && !in_body) {
    const Var winners = LastWriters(array.free_width(), lanes.width, index, mask);
    return ScatterRule::Record(op, array, value, index, winners, disjoint);
  }
  const Var result = trace::Scatter(op, array.var(), value.var(), index, mask, disjoint);
  if (in_body) return AttachOne(RefuseInBody("scatter"), {array, value, mask}, result, 0);
  return ReplaceGrad(result, op == ReduceOp::kMul
                                 ? ProductFormula(array, value, index, mask)
                                 : ExtremumFormula(array, value, index, mask, result));
}

AtomicValues AtomicUnchecked(AtomicOp op, const Value& array, const Value& value, const Var& index,
                             const Var& mask, const Var& expected) {
  const bool in_body = Scope::BodyOf(trace_state.scope) != nullptr;
  if (op == AtomicOp::kExchange && !in_body && NeedsRecording({array, value})) {
    const Value written = ScatterUnchecked(ReduceOp::kNone, array, value, index, mask);
    const auto context = ScopedContext::NotStrict();
    return {written, ExchangedInOrder(array, value, index, mask)};
  }
  const trace::AtomicResult result =
      trace::Atomic(op, array.var(), value.var(), index, mask, expected);
  if (!NeedsRecording({array, value})) return {result.array, result.old};
  Ref<Rule> refusal = op == AtomicOp::kExchange
                          ? RefuseInBody("scatter_exch")
                          : Refusal(
                                "tracejit: scatter_cas() and scatter_inc() have no derivative. "
                                "Detach their target and value.");
  const std::vector<Value> outputs =
      Attach(std::move(refusal), {array, value, mask}, {result.array, result.old}, 0);
  return {outputs[0], outputs[1]};
}

}  // namespace tracejit::ad
