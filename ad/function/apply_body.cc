#include "ad/function/apply_body.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "ad/function/closable_rule.h"
#include "ad/function/closed_body.h"
#include "ir/trace/copy_body.h"

namespace tracejit::ad {
namespace {

// Inputs: the arguments, the captures, and the mask.
class BodyRule : public ClosableRule {
 public:
  BodyRule(BodyFlow flow, size_t argument_count)
      : flow_(std::move(flow)), argument_count_(argument_count) {}

  std::string name() const override { return "loop step"; }

  std::optional<ClosedRule> Close() const override {
    // NOLINTNEXTLINE(performance-unnecessary-value-param): a loop's rule keeps the body.
    const MakeBodyRule make = [](TapedBody body, BodyFlow flow, LoopHint) -> Ref<Rule> {
      return MakeRef<BodyRule>(std::move(flow), body.parameters.size());
    };
    return CloseBodyRule(flow_.body(), flow_, make, std::nullopt);
  }

  std::vector<Value> Forward(const RuleCall& call) override {
    std::vector<Value> arguments(call.inputs.begin(), call.inputs.begin() + argument_count_);
    std::vector<bool> chosen;
    for (const Value& seed : call.seeds.first(flow_.input_count())) {
      chosen.push_back(static_cast<bool>(seed));
      if (seed) arguments.push_back(seed);
    }
    BodyFlow::Linearized linear = flow_.Linearize(chosen, call.differentiable);
    linear.function.results = std::move(linear.tangents);
    return ApplyBody(linear.function, arguments, call.inputs.back().var());
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    std::vector<Value> arguments(call.inputs.begin(), call.inputs.begin() + argument_count_);
    std::vector<bool> chosen;
    for (const Value& seed : call.seeds) {
      chosen.push_back(static_cast<bool>(seed));
      if (seed) arguments.push_back(seed);
    }
    std::vector<bool> wanted(flow_.input_count());
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = adjoints.Wants(i);
    BodyFlow::Transposed transposed = flow_.Transpose(chosen, wanted, call.differentiable);

    transposed.function.results = transposed.terms;
    std::vector<Accumulator> borrowed;
    for (const auto& array : transposed.arrays) {
      borrowed.push_back(adjoints.Borrow(array.input));
      arguments.push_back(borrowed.back().sum);
      transposed.function.results.push_back(array.sum);
    }
    std::vector<Value> results =
        ApplyBody(transposed.function, arguments, call.inputs.back().var());
    for (size_t i = 0; i < wanted.size(); ++i) adjoints.Add(i, std::move(results[i]));
    for (size_t k = 0; k < borrowed.size(); ++k) {
      adjoints.Return(transposed.arrays[k].input, {results[wanted.size() + k], borrowed[k].origin});
    }
  }

 private:
  BodyFlow flow_;
  size_t argument_count_;
};

}  // namespace

std::vector<Value> ApplyBody(const TapedBody& function, absl::Span<const Value> arguments,
                             const Var& mask) {
  std::vector<Var> argument_vars;
  for (const Value& argument : arguments) argument_vars.push_back(argument.var());
  const std::vector<Var> computed = trace::ApplyBody(function.Primal(), argument_vars, mask);

  // A result that is a parameter is its argument, as callers rely on to see what stays the same.
  std::vector<Value> results(function.results.size());
  std::vector<Var> outputs(function.results.size());
  auto next = computed.begin();
  for (size_t i = 0; i < results.size(); ++i) {
    const Edge& result = function.results[i];
    if (!result.var) continue;
    const auto same = std::find(function.parameters.begin(), function.parameters.end(), result);
    results[i] =
        same == function.parameters.end() ? *next : arguments[same - function.parameters.begin()];
    if (same == function.parameters.end() && result.node() != nullptr) outputs[i] = *next;
    ++next;
  }

  BodyFlow flow(function);
  std::vector<Value> inputs(arguments.begin(), arguments.end());
  for (Value& capture : flow.Captures()) inputs.push_back(std::move(capture));
  inputs.emplace_back(mask);
  const std::vector<Value> attached =
      Attach(MakeRef<BodyRule>(std::move(flow), arguments.size()), inputs, outputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (attached[i]) results[i] = attached[i];
  }
  return results;
}

}  // namespace tracejit::ad
