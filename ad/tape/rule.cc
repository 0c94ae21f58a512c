#include "ad/tape/rule.h"

#include <algorithm>
#include <utility>

#include "ad/tape/record.h"
#include "ad/tape/recording.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

class RefusingRule : public Rule {
 public:
  explicit RefusingRule(std::string message) : message_(std::move(message)) {}

  std::string name() const override { return "no derivative"; }
  std::vector<Value> Forward(const RuleCall& /*call*/) override {
    Fail(ErrorKind::kRuntime, message_);
  }
  void Backward(const RuleCall& /*call*/, Adjoints& /*adjoints*/) override {
    Fail(ErrorKind::kRuntime, message_);
  }

 private:
  std::string message_;
};

NodeBuilder Begin(Operation::Kind kind, Ref<Rule> rule, absl::Span<const Value> inputs,
                  uint64_t kept) {
  NodeBuilder builder(kind);
  builder.operation().rule = std::move(rule);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Var& var = inputs[i].var();
    builder.AddOperand(inputs[i],
                       !var || i >= 64 || (kept >> i & 1) != 0 ? var : trace::ZerosLike(var));
  }
  return builder;
}

}  // namespace

bool NeedsRecording(absl::Span<const Value> inputs) {
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const Value& input) { return RecordingScope::Records(input.tape()); });
}

Value AttachOne(Ref<Rule> rule, absl::Span<const Value> inputs, const Var& output, uint64_t kept) {
  if (!output || !IsFloat(output.type()) || !NeedsRecording(inputs)) return output;
  return Begin(Operation::Kind::kRule, std::move(rule), inputs, kept).Finish(output);
}

std::vector<Value> Attach(Ref<Rule> rule, absl::Span<const Value> inputs,
                          absl::Span<const Var> outputs, uint64_t kept) {
  std::vector<Value> results(outputs.begin(), outputs.end());
  const auto is_float = [](const Var& output) { return output && IsFloat(output.type()); };
  // The hub belongs wherever the innermost of its outputs does.
  const Var* innermost = nullptr;
  for (const Var& output : outputs) {
    if (!is_float(output)) continue;
    if (innermost == nullptr || (output.is_abstract() && output.scope() == innermost->scope()) ||
        Scope::Deeper(innermost->scope(), output.scope()) != innermost->scope()) {
      innermost = &output;
    }
  }
  if (innermost == nullptr || !NeedsRecording(inputs)) return results;

  NodeBuilder hub_builder = Begin(Operation::Kind::kHub, std::move(rule), inputs, kept);
  hub_builder.operation().number = static_cast<uint32_t>(outputs.size());
  const Value hub = std::move(hub_builder).Finish(*innermost);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_float(outputs[i])) continue;
    NodeBuilder builder(Operation::Kind::kOutput);
    builder.operation().number = static_cast<uint32_t>(i);
    builder.AddOperand(hub, Var());
    results[i] = std::move(builder).Finish(outputs[i]);
  }
  return results;
}

Ref<Rule> Refusal(std::string message) { return MakeRef<RefusingRule>(std::move(message)); }

}  // namespace tracejit::ad
