// The problem: reverse mode needs the state of each iteration, last first, and each lane has its
// own number of them. Storing the trajectory while the loop runs would need a bound on that number,
// and memory for all lanes at once; and what is stored cannot be differentiated again.
//
// The method: every derivative is built from loops that replay the body.
//  - Forward: the same loop, with a tangent beside each state that the seeds can reach.
//  - Reverse, if no cotangent changes from step to step: the same loop, with sums beside the state.
//  - Reverse otherwise: a loop that counts the steps down. Each step gets the state before it from
//    an inner loop that starts at the beginning, and applies the transposed body to that.
// As written, the last takes quadratic time. The scheduler knows the pattern by its hints, and
// keeps checkpoints for the inner loop in each packet's scratch memory.

#include "ad/function/loop.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ad/function/apply_body.h"
#include "ad/function/closable_rule.h"
#include "ad/function/closed_body.h"
#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "ad/tape/recording.h"
#include "ad/tape/rule.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/reindex.h"

namespace tracejit::ad {
namespace {

bool IsCarried(const TapedBody& body, size_t i) {
  return i < body.parameters.size() && body.results[i] != body.parameters[i];
}

// Extends a set of inputs by the states that they flow into, in any number of iterations.
void CloseForward(const TapedBody& body, const BodyFlow& flow, std::vector<bool>& inputs) {
  for (bool changed = true; std::exchange(changed, false);) {
    const std::vector<bool> results = flow.ResultsOf(inputs);
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      changed |= results[i] && !inputs[i];
      inputs[i] = inputs[i] || results[i];
    }
  }
}

// Extends a set of carried states by those that flow into them.
void CloseBackward(const TapedBody& body, const BodyFlow& flow, std::vector<bool>& states) {
  for (bool changed = true; std::exchange(changed, false);) {
    const std::vector<bool> inputs = flow.InputsOf(states);
    for (size_t i = 0; i < states.size(); ++i) {
      const bool flows = inputs[i] && IsCarried(body, i);
      changed |= flows && !states[i];
      states[i] = states[i] || flows;
    }
  }
}

Var Count(BackendId backend, uint32_t value) {
  return trace::Literal(backend, Type::kUInt32, value);
}

// Zeros for a per-lane state of any width.
Value LaneZeros(const Var& like) {
  const Value zero = trace::LiteralLike(like, 0);
  return like.length() == 0 ? zero : LocalFill(zero, like.length());
}

// The start of a lane's sum over the iterations, which may be millions. It is a Float64, since a
// blocked sum would take more operations in each of them.
Value StartSum(const Var& like) {
  return like.length() == 0 ? trace::Literal(like.backend(), Type::kFloat64, 0) : LaneZeros(like);
}

Value AddToSum(const Value& sum, const Value& term) {
  return term ? AddTerms(sum, Cast(term, sum.type())) : sum;
}

// Inputs: the initial state, the captures, the entry mask, and the number of iterations.
class LoopRule : public ClosableRule, public ReferenceHolder {
 public:
  LoopRule(TapedBody body, BodyFlow flow, LoopHint hint, uint32_t width)
      : body_(std::move(body)), flow_(std::move(flow)), hint_(hint), width_(width) {
    const trace::Body primal = body_.Primal();
    for (size_t i = 0; i < states(); ++i) is_array_.push_back(trace::IsArrayState(primal, i));
  }

  std::string name() const override { return "while_loop"; }

  void VisitReferences(ReferenceVisitor& visitor) const override {
    body_.VisitReferences(visitor);
    flow_.VisitReferences(visitor);
  }

  std::optional<ClosedRule> Close() const override {
    const MakeBodyRule make = [](TapedBody body, BodyFlow flow, LoopHint hint) -> Ref<Rule> {
      return MakeRef<LoopRule>(std::move(body), std::move(flow), hint, 1);
    };
    return CloseBodyRule(body_, flow_, make, hint_);
  }

  std::vector<Value> Forward(const RuleCall& call) override {
    std::vector<bool> chosen;
    for (const Value& seed : call.seeds.first(flow_.input_count()))
      chosen.push_back(static_cast<bool>(seed));
    CloseForward(body_, flow_, chosen);
    const BodyFlow::Linearized linear = flow_.Linearize(chosen, call.differentiable);

    Replay replay = StartReplay(linear.function, call);
    std::vector<size_t> positions(states());
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (!chosen[i]) continue;
      const Edge& parameter = replay.body.parameters[replay.initial.size()];
      const Var& like = call.inputs[i].var();
      if (i < states()) positions[i] = replay.initial.size();
      replay.initial.push_back(call.seeds[i] ? call.seeds[i] : trace::ZerosLike(like));
      replay.body.results.push_back(!IsCarried(body_, i)     ? parameter
                                    : linear.tangents[i].var ? linear.tangents[i]
                                                             : Edge(LaneZeros(like)));
    }
    const std::vector<Value> results = FinishReplay(std::move(replay), call);
    std::vector<Value> tangents(states());
    for (size_t i = 0; i < states(); ++i) {
      if (chosen[i] && IsCarried(body_, i)) tangents[i] = results[positions[i]];
    }
    return tangents;
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    std::vector<bool> wanted(flow_.input_count());
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = adjoints.Wants(i);
    CloseForward(body_, flow_, wanted);
    std::vector<bool> carried;
    for (const Value& seed : call.seeds) carried.push_back(static_cast<bool>(seed));
    CloseBackward(body_, flow_, carried);
    for (size_t i = 0; i < states(); ++i) {
      // The body never reads an array that it writes, whatever an inner loop makes it look like.
      if (is_array_[i] && !call.seeds[i]) carried[i] = false;
      if (IsCarried(body_, i)) wanted[i] = carried[i] = carried[i] && wanted[i];
    }

    Reverse reverse = {flow_.Transpose(carried, wanted, call.differentiable)};
    const BodyFlow::Transposed& transposed = reverse.transposed;
    bool only_sums = true;
    for (size_t i = 0; i < states(); ++i) {
      if (!carried[i]) continue;
      only_sums &=
          transposed.terms[i] == transposed.function.parameters[states() + reverse.inputs.size()];
      const Var& like = call.inputs[i].var();
      reverse.inputs.push_back(i);
      reverse.initial.push_back(call.seeds[i] ? call.seeds[i] : LaneZeros(like));
    }
    reverse.cotangents = reverse.inputs.size();
    std::vector<size_t> origins;
    for (const auto& array : transposed.arrays) {
      Accumulator accumulator = adjoints.Borrow(array.input);
      reverse.inputs.push_back(array.input);
      reverse.initial.push_back(std::move(accumulator.sum));
      origins.push_back(accumulator.origin);
    }
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (IsCarried(body_, i) || !transposed.terms[i].var) continue;
      reverse.inputs.push_back(i);
      reverse.initial.push_back(StartSum(call.inputs[i].var()));
    }

    const std::vector<Value> results =
        only_sums ? RunInOrder(reverse, call) : RunBackwards(reverse, call);
    for (size_t k = 0; k < results.size(); ++k) {
      if (reverse.is_array(k)) {
        adjoints.Return(reverse.inputs[k], {results[k], origins[k - reverse.cotangents]});
      } else {
        adjoints.Add(reverse.inputs[k], results[k]);
      }
    }
  }

 private:
  // A loop that has this one's states first.
  struct Replay {
    TapedBody body;
    std::vector<Value> initial;
  };

  // The state of an adjoint loop: the cotangents of carried states, the accumulators of arrays, and
  // each lane's sums for the inputs that stay the same.
  struct Reverse {
    bool is_array(size_t k) const { return k >= cotangents && k < parameter_count(); }
    // The cotangents and accumulators are parameters of the transposed body already.
    size_t parameter_count() const { return cotangents + transposed.arrays.size(); }
    const Edge& output(size_t k) const {
      return is_array(k) ? transposed.arrays[k - cotangents].sum : transposed.terms[inputs[k]];
    }

    BodyFlow::Transposed transposed;
    size_t cotangents = 0;
    std::vector<size_t> inputs = {};
    std::vector<Value> initial = {};
  };

  size_t states() const { return body_.parameters.size(); }
  static const Var& EntryMask(const RuleCall& call) {
    return call.inputs[call.inputs.size() - 2].var();
  }

  // The arrays that the loop writes are left out: an effect runs once.
  Replay StartReplay(TapedBody function, const RuleCall& call) const {
    function.results.resize(states());
    for (size_t i = 0; i < states(); ++i) {
      if (is_array_[i]) function.results[i] = function.parameters[i];
    }
    return {std::move(function), {call.inputs.begin(), call.inputs.begin() + states()}};
  }

  std::vector<Value> FinishReplay(Replay replay, const RuleCall& call) const {
    replay.body.results.push_back(body_.results.back());
    return LoopBuilder(std::move(replay.body), std::move(replay.initial))
        .Build(EntryMask(call), {.hint = hint_, .width = width_, .is_replay = true});
  }

  // If no cotangent changes, the order of the steps does not matter, and no state need be stored.
  std::vector<Value> RunInOrder(const Reverse& reverse, const RuleCall& call) const {
    Replay replay = StartReplay(reverse.transposed.function, call);
    {
      const ScopedContext context(body_.scope.get(), body_.mask, /*strict=*/false);
      for (size_t k = 0; k < reverse.inputs.size(); ++k) {
        Value next = reverse.output(k).value();
        if (k >= reverse.parameter_count()) {
          next = AddToSum(replay.body.AddParameter(reverse.initial[k].var(), call.differentiable),
                          next);
        }
        replay.body.results.emplace_back(next);
        replay.initial.push_back(reverse.initial[k]);
      }
    }
    const std::vector<Value> results = FinishReplay(std::move(replay), call);
    return {results.begin() + states(), results.end()};
  }

  // The state after `count - 1` steps.
  std::vector<Value> Seek(const Value& count, const Var& mask, const RuleCall& call) const {
    Replay replay = StartReplay(call.differentiable ? body_ : body_.Detached(), call);
    TapedBody& body = replay.body;
    {
      const ScopedContext context(body_.scope.get(), body_.mask, /*strict=*/false);
      const Var one = Count(count.backend(), 1);
      const Value bound = body.AddParameter(one, false);
      const Value counter = trace::Parameter(body_.scope.get(), one);
      body.results.emplace_back(bound);
      body.results.emplace_back(counter < bound);
      replay.initial.push_back(count);
      body.parameters.emplace(body.parameters.begin(), counter);
      body.results.emplace(body.results.begin(), counter + 1);
      replay.initial.emplace(replay.initial.begin(), one);
    }
    const std::vector<Value> sought =
        LoopBuilder(std::move(body), std::move(replay.initial))
            .Build(mask, {.hint = LoopHint::kSeek, .is_replay = true});

    std::vector<Value> state(sought.begin() + 1, sought.end() - 1);
    for (size_t i = 0; i < states(); ++i) {
      // A counter has a closed form, which stays uniform where a stored one would not.
      if (const Var step = trace::IncrementOf(body_.results[i].var, body_.parameters[i].var)) {
        state[i] = call.inputs[i] + Cast(count - 1, step.type()) * step;
      }
    }
    return state;
  }

  std::vector<Value> RunBackwards(const Reverse& reverse, const RuleCall& call) const {
    const Value& trips = call.inputs.back();
    TapedBody body = NewBody(trips.backend());
    std::vector<Value> initial = {trips};
    {
      const ScopedContext context(body.scope.get(), body.mask, /*strict=*/false);
      const Value remaining = body.AddParameter(Count(trips.backend(), 0), false);
      std::vector<Value> arguments = Seek(remaining, body.mask, call);
      std::vector<Value> parameters;
      TapedBody step = reverse.transposed.function;
      step.results.clear();
      for (size_t k = 0; k < reverse.inputs.size(); ++k) {
        initial.push_back(reverse.initial[k]);
        parameters.push_back(body.AddParameter(reverse.initial[k].var(), call.differentiable));
        if (k < reverse.parameter_count()) arguments.push_back(parameters.back());
        step.results.push_back(reverse.output(k));
      }
      const std::vector<Value> outputs = ApplyBody(step, arguments, body.mask);

      body.results.emplace_back(remaining - 1);
      for (size_t k = 0; k < outputs.size(); ++k) {
        body.results.emplace_back(k >= reverse.parameter_count()
                                      ? AddToSum(parameters[k], outputs[k])
                                  : outputs[k] ? outputs[k]
                                               : LaneZeros(parameters[k].var()));
      }
      body.results.emplace_back(~Equal(remaining, 0));
    }
    const std::vector<Value> results =
        LoopBuilder(std::move(body), std::move(initial))
            .Build(EntryMask(call),
                   {.hint = LoopHint::kCountdown, .width = width_, .is_replay = true});
    return {results.begin() + 1, results.end()};
  }

  TapedBody body_;
  BodyFlow flow_;
  std::vector<bool> is_array_;
  LoopHint hint_;
  uint32_t width_;
};

}  // namespace

LoopBuilder::LoopBuilder(TapedBody body, std::vector<Value> initial)
    : body_(std::move(body)), flow_(body_), inputs_(std::move(initial)) {
  for (Value& capture : flow_.Captures()) inputs_.push_back(std::move(capture));
  for (const Value& input : inputs_) active_.push_back(RecordingScope::Records(input.tape()));
  CloseForward(body_, flow_, active_);
  active_.resize(body_.parameters.size());

  const trace::Body primal = body_.Primal();
  std::vector<Var> replayed = {primal.results.back()};
  for (size_t i = 0; i < active_.size(); ++i) {
    active_[i] = active_[i] && IsCarried(body_, i);
    any_active_ |= active_[i];
    if (active_[i] || !trace::IsArrayState(primal, i)) replayed.push_back(primal.results[i]);
  }
  if (!any_active_) return;
  for (Var& needed : flow_.PrimalsOf(active_)) replayed.push_back(std::move(needed));
  is_differentiable_ = trace::IsReplayable(primal, replayed);
}

std::vector<Value> LoopBuilder::Build(const Var& entry_mask, const trace::LoopOptions& options) && {
  const size_t states = body_.parameters.size();
  trace::Body primal = body_.Primal();
  std::vector<Var> initial;
  initial.reserve(states + 1);
  for (size_t i = 0; i < states; ++i) initial.push_back(inputs_[i].var());
  if (any_active_) {
    const ScopedContext context(body_.scope.get(), body_.mask, /*strict=*/false);
    initial.push_back(Count(entry_mask.backend(), 0));
    primal.parameters.push_back(trace::Parameter(body_.scope.get(), initial.back()));
    primal.results.insert(primal.results.end() - 1, (Value(primal.parameters.back()) + 1).var());
  }
  const trace::Loop loop = trace::MakeLoop(primal, initial, entry_mask, options);

  const auto context = ScopedContext::NotStrict();
  std::vector<Value> results;
  std::vector<Var> outputs(states);
  for (size_t i = 0; i < states; ++i) {
    results.push_back(IsCarried(body_, i) ? loop.results[i] : inputs_[i]);
    if (!active_[i]) continue;
    // The body may have changed nothing but the derivative, which differs by lane all the same.
    const bool is_narrow = loop.results[i].free_width() == 1 && !trace::IsArrayState(primal, i);
    outputs[i] =
        is_narrow ? trace::Broadcast(loop.results[i], Extent::Free(loop.width)) : loop.results[i];
  }
  if (!any_active_) return results;

  inputs_.emplace_back(entry_mask);
  inputs_.emplace_back(loop.results.back());
  // The arrays that it writes are not kept, so that they can be written in place again.
  uint64_t kept = ~uint64_t{0};
  for (size_t i = 0; i < std::min<size_t>(states, 64); ++i) {
    if (trace::IsArrayState(primal, i)) kept &= ~(uint64_t{1} << i);
  }
  Ref<Rule> rule =
      is_differentiable_
          ? MakeRef<LoopRule>(std::move(body_), std::move(flow_), options.hint, loop.width)
          : Refusal(
                "tracejit.while_loop(): a traversal from inside a symbolic loop cannot "
                "pass through an inner one that reads what it writes. Use "
                "mode=\"evaluated\".");
  const std::vector<Value> attached = Attach(std::move(rule), inputs_, outputs, kept);
  for (size_t i = 0; i < states; ++i) {
    if (attached[i]) results[i] = attached[i];
  }
  return results;
}

}  // namespace tracejit::ad
