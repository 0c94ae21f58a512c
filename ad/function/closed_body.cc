#include "ad/function/closed_body.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "ad/function/call.h"
#include "ad/function/outline.h"
#include "ad/function/taped_function.h"
#include "ad/tape/recording.h"
#include "ir/function/interner.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/transform/inline.h"

namespace tracejit::ad {
namespace {

constexpr uint32_t kNowhere = ~uint32_t{0};

struct ClosedBody {
  bool operator==(const ClosedBody&) const = default;
  size_t size() const { return function->size(); }

  MakeBodyRule make = nullptr;
  LoopHint hint = LoopHint::kNone;
  std::shared_ptr<const TapedFunction> function;
  std::vector<bool> parameters;  // Of the body: whether each is on the tape.
  std::vector<Use> uses;         // Of each input of its flow.
  size_t capture_count = 0;
  std::vector<uint32_t> arguments;  // Of the function: a parameter, or else the next capture.
  std::vector<uint32_t> inputs;     // Of the function, among those of the flow.
  // Of the body: a parameter, or a result of the function counted after those, or nothing.
  std::vector<uint32_t> results;
};

class ClosedBodyRule : public Rule {
 public:
  explicit ClosedBodyRule(std::shared_ptr<const ClosedBody> closed) : closed_(std::move(closed)) {}

  std::string name() const override { return "while_loop"; }
  std::optional<uint64_t> variant() const override {
    return std::bit_cast<uintptr_t>(closed_.get());
  }
  Use use_of(size_t input) const override {
    return input < closed_->uses.size() ? closed_->uses[input] : Use::kNone;
  }
  bool writes(size_t output) const override {
    const uint32_t result = closed_->results[output];
    const size_t first = closed_->parameters.size();
    return result != kNowhere && result >= first &&
           closed_->function->primal()->written(result - first) != kNoParameter;
  }

  std::vector<Value> Forward(const RuleCall& call) override {
    return Open(call)->Forward(WithoutCaptures(call));
  }
  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    Open(call)->Backward(WithoutCaptures(call), adjoints);
  }

 private:
  RuleCall WithoutCaptures(RuleCall call) const {
    call.inputs.remove_suffix(closed_->capture_count);
    return call;
  }

  Ref<Rule> Open(const RuleCall& call) const {
    const ClosedBody& closed = *closed_;
    const Function& primal = *closed.function->primal();
    TapedBody body = NewBody(primal.body().backend);
    for (size_t i = 0; i < closed.parameters.size(); ++i)
      body.AddParameter(call.inputs[i].var(), closed.parameters[i]);

    std::vector<Edge> flow_inputs = body.parameters;
    for (size_t i = flow_inputs.size(); i < closed.uses.size(); ++i) {
      // The flow needs a node for each capture, even if the derivative is not to be differentiable.
      const Value& capture = call.inputs[i];
      flow_inputs.emplace_back(
          capture.tape() != nullptr ? capture : TapeNode::Make(capture.var(), nullptr, {}, false));
    }
    std::vector<Edge> inputs;
    inputs.reserve(closed.inputs.size());
    for (const uint32_t i : closed.inputs) inputs.push_back(flow_inputs[i]);
    std::vector<Var> arguments;
    arguments.reserve(closed.arguments.size());
    const Value* capture = call.inputs.end() - closed.capture_count;
    for (const uint32_t i : closed.arguments)
      arguments.push_back(i == kNowhere ? capture++->var() : body.parameters[i].var);

    const ScopedContext inside(body.scope.get(), body.mask, /*strict=*/false);
    const std::vector<Var> steps = transform::InlineSteps(primal, body.mask, arguments);
    std::vector<Edge> values = body.parameters;
    for (Edge& result : RecordAgain(closed.function->tape(), body.scope.get(), steps, inputs)) {
      result.var = steps[primal.results()[values.size() - body.parameters.size()]];
      values.push_back(std::move(result));
    }
    for (const uint32_t i : closed.results)
      body.results.push_back(i == kNowhere ? Edge() : values[i]);
    BodyFlow flow(body, absl::MakeConstSpan(flow_inputs).subspan(body.parameters.size()));
    return closed.make(std::move(body), std::move(flow), closed.hint);
  }

  std::shared_ptr<const ClosedBody> closed_;
};

template <typename Range, typename T, typename Projection = std::identity>
uint32_t PositionIn(const Range& range, const T& value, Projection projection = {}) {
  const auto found = std::ranges::find(range, value, projection);
  return found == range.end() ? kNowhere : static_cast<uint32_t>(found - range.begin());
}

// Notes how the function uses each input of the flow. False unless there is one way for each.
bool MapInputs(const Outline& outline, const TapedBody& body, const BodyFlow& flow,
               ClosedBody& closed) {
  std::vector<TapeNode*> nodes;
  nodes.reserve(body.parameters.size());
  for (const Edge& parameter : body.parameters) nodes.push_back(parameter.node());
  for (const Value& capture : flow.Captures()) nodes.push_back(capture.tape());
  closed.uses.assign(nodes.size(), Use::kNone);
  for (size_t k = 0; k < outline.inputs.size(); ++k) {
    const uint32_t i = PositionIn(nodes, outline.inputs[k].tape());
    if (i == kNowhere || nodes[i] == nullptr || closed.uses[i] != Use::kNone) return false;
    closed.uses[i] = outline.tape.inputs[k];
    closed.inputs.push_back(i);
  }
  return true;
}

}  // namespace

std::optional<ClosedRule> CloseBodyRule(const TapedBody& body, const BodyFlow& flow,
                                        MakeBodyRule make, std::optional<LoopHint> loop) {
  const ScopedContext inside(body.scope.get(), body.mask, /*strict=*/false);
  const RecordingScope recording(RecordingScope::Kind::kResume);
  ClosedBody closed;
  closed.make = make;
  closed.hint = loop.value_or(LoopHint::kNone);
  TracedCode traced;
  traced.body = body.scope.get();
  traced.primal.first_node = body.mask.id();
  traced.primal.mask = body.mask;
  for (const Edge& parameter : body.parameters) {
    if (parameter.var.length() != 0) return std::nullopt;
    traced.primal.entrances.push_back({parameter.var, parameter.var});
    closed.parameters.push_back(parameter.node() != nullptr);
  }

  std::vector<Value> results;
  for (const Edge& result : body.results) {
    const uint32_t same = PositionIn(body.parameters, result);
    const bool is_computed = result.var && same == kNowhere;
    closed.results.push_back(
        is_computed ? static_cast<uint32_t>(body.parameters.size() + results.size()) : same);
    if (is_computed) results.push_back(result.value());
  }
  std::optional<Outline> outline = MakeOutline(traced, results, Outputs::kAll);
  if (!outline || !MapInputs(*outline, body, flow, closed)) return std::nullopt;
  closed.function = TakeFunction(*outline);

  ClosedRule rule;
  for (const Var& argument : outline->primal.arguments) {
    closed.arguments.push_back(PositionIn(body.parameters, argument, &Edge::var));
    if (closed.arguments.back() == kNowhere) rule.captures.push_back(argument);
  }
  closed.capture_count = rule.captures.size();
  // The first value of a loop's state may be its last, whether or not the body reads it.
  for (size_t i = 0; i < body.parameters.size() && loop; ++i) {
    if (closed.uses[i] != Use::kNone || body.results[i] == body.parameters[i]) continue;
    closed.uses[i] = body.results[i].var.node()->is_version ? Use::kWrite : Use::kLane;
  }
  // A state that is assigned to another is read, although the function does not have it.
  for (size_t i = 0; i < body.parameters.size() && loop; ++i) {
    const uint32_t source = closed.results[i];
    if (source == i || source >= body.parameters.size()) continue;
    if (closed.uses[source] == Use::kNone) closed.uses[source] = Use::kLane;
    if (closed.uses[source] != Use::kLane) return std::nullopt;
  }
  const size_t hash =
      absl::HashOf(closed.function, closed.arguments, closed.inputs, closed.results, closed.hint);
  rule.rule = MakeRef<ClosedBodyRule>(Interner<ClosedBody>::Get(
      hash, closed, [&] { return std::make_shared<const ClosedBody>(closed); }));
  return rule;
}

}  // namespace tracejit::ad
