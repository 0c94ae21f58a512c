#include "freeze/derivative.h"

#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ad/sweep/transform.h"
#include "ad/tape/recording.h"
#include "ad/tape/rule.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/pieces.h"
#include "ir/base/error.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"

namespace tracejit::freeze {
namespace {

using ad::Value;
using Values = absl::Span<const Value>;

constexpr char kWayOut[] = " Set the function's `enabled` to False for this use.";

Derivative::Direction RecordDirection(ScriptWriter& writer, bool is_forward, Values inputs,
                                      Values outputs) {
  Derivative::Direction direction;
  const Register first_seed = writer.register_count();
  std::vector<Value> seeds;
  for (const Value& source : is_forward ? inputs : outputs) {
    const Var zeros = trace::ZerosLike(source.var());
    seeds.emplace_back(DataLike(zeros, Materialize(zeros)));
    writer.AddInput(seeds.back().var());
    direction.seeds.push_back(
        {Source::Kind::kLiteral, zeros.backend(), zeros.type(), zeros.free_width()});
  }
  std::vector<Var> results;
  try {
    const runtime::WholeGraphs nothing_runs;
    const ad::RecordingScope first_order(ad::RecordingScope::Kind::kSuspend);
    for (const Value& result : is_forward ? ad::Pushforward(inputs, outputs, seeds)
                                          : ad::Pullback(inputs, outputs, seeds)) {
      results.push_back(result.var());
    }
    writer.AddWithoutRunning(results);
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    if (ours != nullptr && ours->kind() == ErrorKind::kInterrupt) throw;
    // A custom operation may have one mode only, and nobody may ever ask for the other.
    results.clear();
    direction.failure = absl::StrCat("tracejit.freeze(): the ", is_forward ? "forward" : "backward",
                                     " derivative of a frozen function could not be recorded (",
                                     error.what(), ").", kWayOut);
  }
  direction.script = writer.Finish(results);
  PlanReleases(direction.script, {});
  writer.Forget(first_seed);
  return direction;
}

class ReplayRule : public ad::Rule {
 public:
  ReplayRule(std::shared_ptr<const Derivative> derivative, const Frame& frame)
      : derivative_(std::move(derivative)) {
    frame_.widths = frame.widths;
    frame_.registers.resize(derivative_->first_seed);
    for (const Register each : derivative_->residuals) {
      frame_.registers[each] = frame.registers[each];
    }
  }

  std::string name() const override { return "frozen function"; }

  std::vector<Value> Forward(const ad::RuleCall& call) override {
    return Apply(derivative_->forward, call);
  }

  void Backward(const ad::RuleCall& call, ad::Adjoints& adjoints) override {
    std::vector<Value> terms = Apply(derivative_->backward, call);
    for (size_t i = 0; i < terms.size(); ++i) adjoints.Add(i, std::move(terms[i]));
  }

 private:
  std::vector<Value> Apply(const Derivative::Direction& direction, const ad::RuleCall& call) const {
    if (!direction.failure.empty()) Fail(ErrorKind::kRuntime, direction.failure);
    if (call.differentiable) return ApplyOnTape(&direction == &derivative_->forward, call);
    std::vector<Var> seeds;
    for (size_t i = 0; i < direction.seeds.size(); ++i) {
      const Var zeros = Resolve(direction.seeds[i], frame_);
      const Value& seed = call.seeds[i];
      if (seed && Scope::BodyOf(seed.var().scope()) != nullptr) {
        Fail(ErrorKind::kRuntime,
             "tracejit.freeze(): each lane of a symbolic loop has its own derivative, which cannot "
             "pass through a replayed call.",
             kWayOut);
      }
      seeds.push_back(seed ? trace::Broadcast(trace::Cast(seed.var(), zeros.type()), zeros.width())
                           : zeros);
    }
    runtime::Eval(seeds);

    Frame frame = frame_;
    for (const Var& seed : seeds) frame.registers.push_back(Materialize(seed));
    Run(direction.script, frame);
    std::vector<Value> results;
    results.reserve(direction.script.results.size());
    for (const Source& result : direction.script.results) {
      results.emplace_back(Resolve(result, frame));
    }
    return results;
  }

  std::vector<Value> ApplyOnTape(bool is_forward, const ad::RuleCall& call) const {
    if (derivative_->tape == nullptr) {
      Fail(ErrorKind::kRuntime,
           "tracejit.freeze(): a replayed call has only first derivatives if it holds a scan, a "
           "vmap, a custom derivative or a local array. Take the higher one inside the frozen "
           "function.",
           kWayOut);
    }
    std::vector<Value> inputs;
    for (const Value& input : call.inputs) inputs.push_back(ad::Watch(input));
    const std::vector<Value> outputs = derivative_->tape->RecordAgain(frame_, inputs);
    return (is_forward ? ad::Pushforward : ad::Pullback)(inputs, outputs, call.seeds);
  }

  std::shared_ptr<const Derivative> derivative_;
  Frame frame_;
};

}  // namespace

std::shared_ptr<const Derivative> RecordDerivative(ScriptWriter& writer, Values inputs,
                                                   Values outputs) {
  auto derivative = std::make_shared<Derivative>();
  derivative->first_seed = writer.register_count();
  derivative->tape = TapeCopy::Make(writer, inputs, outputs);
  if (derivative->tape) derivative->residuals = derivative->tape->registers();
  derivative->backward = RecordDirection(writer, /*is_forward=*/false, inputs, outputs);
  derivative->forward = RecordDirection(writer, /*is_forward=*/true, inputs, outputs);
  for (const Script* script : {&derivative->backward.script, &derivative->forward.script}) {
    for (const Register each : RegistersNeeded(*script, derivative->first_seed)) {
      derivative->residuals.push_back(each);
    }
  }
  return derivative;
}

std::vector<Value> AttachDerivative(std::shared_ptr<const Derivative> derivative,
                                    const Frame& frame, Values inputs,
                                    absl::Span<const Var> outputs) {
  return ad::Attach(MakeRef<ReplayRule>(std::move(derivative), frame), inputs, outputs, /*kept=*/0);
}

}  // namespace tracejit::freeze
