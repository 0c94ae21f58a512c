#include "ad/function/call.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "ad/tape/ops.h"
#include "ad/tape/recording.h"
#include "ad/tape/rule.h"
#include "ir/trace/builder.h"
#include "ir/transform/inline.h"
#include "ir/transform/lift.h"

namespace tracejit::ad {
namespace {

// Inputs: the function's arguments, its inputs, the guard, and the ends of any shortcut.
class CallRule : public Rule {
 public:
  CallRule(std::shared_ptr<const TapedFunction> function, Shortcut shortcut)
      : function_(std::move(function)),
        shortcut_(std::move(shortcut)),
        uses_(function_->tape().inputs),
        first_(function_->primal()->parameters().size()),
        guard_(first_ + uses_.size()) {}

  std::string name() const override {
    return shortcut() == nullptr ? "call" : "call for " + absl::StrJoin(shortcut_.outputs, ", ");
  }
  std::optional<uint64_t> variant() const override {
    return std::bit_cast<uintptr_t>(function_.get());
  }
  Use use_of(size_t input) const override {
    return input >= first_ && input - first_ < uses_.size() ? uses_[input - first_] : Use::kLane;
  }
  bool writes(size_t output) const override {
    return function_->primal()->written(output) != kNoParameter;
  }
  const Shortcut* shortcut() const override {
    return shortcut_.outputs.empty() ? nullptr : &shortcut_;
  }

  std::vector<Value> Forward(const RuleCall& call) override {
    std::vector<Value> values(call.inputs.begin(), call.inputs.begin() + guard_);
    std::vector<bool> chosen;
    for (size_t i = 0; i < uses_.size(); ++i) {
      const Value& seed = call.seeds[first_ + i];
      chosen.push_back(seed || uses_[i] == Use::kWrite);
      if (chosen.back()) values.push_back(seed ? seed : Value(call.inputs[first_ + i].var()));
    }
    return Apply(function_->Forward(chosen, call.differentiable), values, call);
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    std::vector<Value> values(call.inputs.begin(), call.inputs.begin() + guard_);
    std::vector<bool> chosen;
    for (const Value& seed : call.seeds) {
      chosen.push_back(static_cast<bool>(seed));
      if (seed) values.push_back(seed);
    }
    std::vector<bool> wanted(uses_.size());
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = adjoints.Wants(first_ + i);
    const TapedFunction::Derivative& derivative =
        function_->Backward(chosen, wanted, call.differentiable);

    std::vector<size_t> origins;
    for (const size_t input : derivative.arrays) {
      Accumulator accumulator = adjoints.Borrow(first_ + input);
      values.push_back(std::move(accumulator.sum));
      origins.push_back(accumulator.origin);
    }
    std::vector<Value> terms = Apply(derivative, values, call);
    for (size_t i = 0; i < uses_.size(); ++i) {
      if (terms[i] && uses_[i] == Use::kLane) {
        terms[i] = ad::Apply(Op::kMerge, call.inputs[guard_].var(), terms[i], Like(terms[i], 0));
      }
      adjoints.Add(first_ + i, std::move(terms[i]));
    }
    for (size_t k = 0; k < origins.size(); ++k) {
      adjoints.Return(first_ + derivative.arrays[k], {terms[uses_.size() + k], origins[k]});
    }
  }

 private:
  std::vector<Value> Apply(const TapedFunction::Derivative& derivative,
                           absl::Span<const Value> values, const RuleCall& call) const {
    std::vector<Var> arguments;
    arguments.reserve(derivative.arguments.size());
    for (const uint32_t i : derivative.arguments) {
      const Function& function = *derivative.function->primal();
      const Type type = function.body()[function.parameters()[arguments.size()].step].type;
      arguments.push_back(i == kNoSource ? trace::Literal(function.body().backend, type, 0)
                                         : values[i].var());
    }
    std::vector<Value> inputs;
    inputs.reserve(derivative.inputs.size());
    for (const uint32_t i : derivative.inputs) {
      inputs.push_back(i == kNoSource ? call.inputs[guard_]
                                      : Value(trace::ZerosLike(values[i].var()), values[i].tape()));
    }
    std::vector<Value> results;
    if (derivative.function)
      results = Call(derivative.function, call.inputs[guard_].var(), arguments, inputs);

    std::vector<Value> outputs;
    outputs.reserve(derivative.outputs.size());
    for (const auto [result, value] : derivative.outputs) {
      outputs.push_back(result != kNoResult  ? results[result]
                        : value != kNoSource ? values[value]
                                             : Value());
    }
    return outputs;
  }

  std::shared_ptr<const TapedFunction> function_;
  Shortcut shortcut_;
  const std::vector<Use>& uses_;
  size_t first_;  // The place of the first input.
  size_t guard_;
};

}  // namespace

Ref<Rule> RuleOfCall(std::shared_ptr<const TapedFunction> function, Shortcut shortcut) {
  return MakeRef<CallRule>(std::move(function), std::move(shortcut));
}

std::vector<Value> OperandsOfCall(const TapedFunction& function, const Var& guard,
                                  absl::Span<const Var> arguments, absl::Span<const Value> inputs) {
  std::vector<Value> operands;
  operands.reserve(arguments.size() + inputs.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) {
    // The arrays that it writes are not kept, so that they can be written in place again.
    const bool is_written = function.primal()->parameters()[i].use == Use::kWrite;
    operands.emplace_back(is_written ? trace::ZerosLike(arguments[i]) : arguments[i]);
  }
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  operands.emplace_back(guard);
  return operands;
}

std::vector<Value> Call(const std::shared_ptr<const TapedFunction>& function, const Var& guard,
                        absl::Span<const Var> arguments, absl::Span<const Value> inputs) {
  const std::vector<Var> computed = transform::Call(function->primal(), guard, arguments);
  std::vector<Value> results(computed.begin(), computed.end());
  if (inputs.empty()) return results;

  std::vector<Value> operands = OperandsOfCall(*function, guard, arguments, inputs);

  // Results that depend only on tentative state must stay tentative, so they get a node of their
  // own.
  const RecordingScope recording(RecordingScope::Kind::kResume);
  const Ref<Rule> rule = RuleOfCall(function);
  for (const bool tentative : {false, true}) {
    std::vector<bool> chosen;
    for (const Value& input : inputs)
      chosen.push_back(input.tape() != nullptr && input.tape()->is_tentative() == tentative);
    if (std::ranges::count(chosen, true) == 0) continue;
    const std::vector<bool> reached = function->tape().ResultsOf(chosen);
    std::vector<Var> outputs(results.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (reached[i] && results[i].tape() == nullptr) outputs[i] = computed[i];
    }
    for (size_t i = 0; i < inputs.size() && tentative; ++i) {
      if (!chosen[i]) operands[arguments.size() + i] = inputs[i].var();
    }
    const std::vector<Value> attached = Attach(rule, operands, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (attached[i]) results[i] = attached[i];
    }
  }
  return results;
}

std::shared_ptr<const TapedFunction> TakeFunction(Outline& outline) {
  FunctionCode& code = outline.primal.code;
  for (const transform::LiftedLiteral& literal : transform::LiftChangingLiterals(code)) {
    outline.primal.arguments.push_back(
        trace::Literal(code.body.backend, literal.type, literal.values.back()));
  }
  return TapedFunction::Get({Function::Get(std::move(code)), std::move(outline.tape)});
}

Var GuardFor(const Outline& outline, const Var& mask) {
  return trace::Broadcast(mask, Extent::Free(outline.primal.width));
}

void RecordLike(const Value& original, const Value& replacement) {
  if (replacement.tape() != nullptr && RecordingScope::Records(original.tape())) {
    RecordingScope::Admit(replacement.tape());
  }
}

}  // namespace tracejit::ad
