#include "freeze/tape_copy.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ad/function/closable_rule.h"
#include "ad/tape/plain_rule.h"
#include "ad/tape/slice.h"
#include "ir/schedule/iterate.h"
#include "ir/trace/builder.h"

namespace tracejit::freeze {
namespace {

using ad::Value;

// Gives false if the entry's rule holds values that cannot become operands.
bool Close(ad::Entry& entry) {
  const auto* rule = static_cast<const ad::Rule*>(entry.operation->rule.get());
  if (rule == nullptr || rule->variant() || dynamic_cast<const ad::PlainRule*>(rule) != nullptr)
    return true;
  return ad::CloseRule(entry);
}

}  // namespace

std::unique_ptr<const TapeCopy> TapeCopy::Make(const ScriptWriter& writer,
                                               absl::Span<const Value> inputs,
                                               absl::Span<const Value> outputs) {
  absl::flat_hash_map<const ad::TapeNode*, uint32_t> positions;
  for (const Value& input : inputs) positions.emplace(input.tape(), positions.size());
  ad::Slice slice(ad::NodesOf(outputs), {},
                  [&](const ad::TapeNode& node) { return positions.contains(&node); });

  auto copy = std::make_unique<TapeCopy>();
  absl::flat_hash_map<uint64_t, StepId> places;
  std::vector<Var> pending;
  bool is_complete = true;
  const auto keep = [&](const Var& var) {
    if (!var) return kNoStep;
    const auto [place, is_new] = places.try_emplace(var.id(), copy->kept_.size());
    if (!is_new) return place->second;
    is_complete &= var.length() == 0 && var.backend() == outputs[0].backend();
    copy->kept_.push_back(writer.TryDescribe(var).value_or(Source()));
    if (copy->kept_.back().kind == Source::Kind::kNone) pending.push_back(var);
    return place->second;
  };
  for (ad::EntryId id = 0; id < slice.size(); ++id) {
    ad::Entry& entry = slice[id];
    const ad::TapeNode& original = entry.node();
    if (original.length() != 0 || !Close(entry)) return nullptr;
    copy->zeros_.push_back(
        {Source::Kind::kLiteral, original.backend(), original.type(), original.free_width()});
    ad::TapeCode::Node& node = copy->nodes_.emplace_back();
    if (entry.is_boundary) {
      node.number = positions.at(&original);
      continue;
    }
    const ad::Operation& operation = *entry.operation;
    node.kind = operation.kind;
    node.op = operation.op;
    node.number = operation.number;
    node.result = keep(operation.result);
    node.rule = Ref<ad::Rule>(static_cast<ad::Rule*>(operation.rule.get()));
    for (size_t i = 0; i < operation.operands.size(); ++i) {
      node.operands.push_back({keep(operation.operands[i].var), entry.sources[i]});
    }
  }
  for (const Value& output : outputs) copy->outputs_.push_back(slice.Find(output.tape()));
  if (!is_complete) return nullptr;

  std::vector<Var> operands;
  if (!pending.empty()) copy->residuals_ = schedule::CaptureOnce(pending, operands);
  for (const Var& operand : operands) {
    const std::optional<Source> source = writer.TryDescribe(operand);
    if (!source || operand.length() != 0) return nullptr;
    copy->operands_.push_back(*source);
  }
  for (const Register each : copy->registers()) {
    if (writer.constant(each)) copy->constants_.emplace_back(each, writer.constant(each));
  }
  return copy;
}

std::vector<Register> TapeCopy::registers() const {
  std::vector<Register> registers;
  for (const std::vector<Source>* sources : {&kept_, &operands_}) {
    for (const Source& source : *sources) {
      if (source.kind == Source::Kind::kRegister) registers.push_back(source.bits);
    }
  }
  return registers;
}

std::vector<Var> TapeCopy::Kept(Frame frame) const {
  for (const auto& [constant, buffer] : constants_) frame.registers[constant] = buffer;
  std::vector<Var> computed;
  if (residuals_.states() != 0) {
    auto iteration = std::make_shared<Iteration>(residuals_);
    for (uint32_t& width : iteration->procedure.bindings.widths) width = frame.WidthFor(width);
    std::vector<Var> operands;
    operands.reserve(operands_.size());
    for (const Source& source : operands_) operands.push_back(Resolve(source, frame));
    computed = schedule::RecordIteration(std::move(iteration), operands);
  }
  std::vector<Var> kept;
  kept.reserve(kept_.size());
  auto next = computed.begin();
  for (const Source& source : kept_) {
    kept.push_back(source.kind == Source::Kind::kNone ? *next++ : Resolve(source, frame));
  }
  return kept;
}

std::vector<Value> TapeCopy::RecordAgain(const Frame& frame, absl::Span<const Value> inputs) const {
  const std::vector<Var> kept = Kept(frame);
  const auto value_of = [&](StepId place) { return place == kNoStep ? Var() : kept[place]; };
  std::vector<Value> values;
  values.reserve(nodes_.size());
  for (const ad::TapeCode::Node& node : nodes_) {
    if (node.kind == ad::Operation::Kind::kParameter) {
      values.push_back(inputs[node.number]);
      continue;
    }
    ad::Operation operation = {.kind = node.kind,
                               .op = node.op,
                               .number = node.number,
                               .operands = {},
                               .result = value_of(node.result),
                               .rule = node.rule};
    for (const auto [place, source] : node.operands) {
      operation.operands.emplace_back(value_of(place),
                                      source == ad::kNoEntry ? nullptr : values[source].tape());
    }
    values.push_back(ad::TapeNode::Make(Resolve(zeros_[values.size()], frame), nullptr,
                                        std::move(operation), /*is_tentative=*/false));
  }
  std::vector<Value> outputs;
  outputs.reserve(outputs_.size());
  for (const uint32_t output : outputs_) outputs.push_back(values[output]);
  return outputs;
}

}  // namespace tracejit::freeze
