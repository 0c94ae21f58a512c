#include "freeze/recording.h"

#include <algorithm>
#include <utility>

#include "ad/tape/record.h"
#include "ad/tape/slice.h"
#include "ad/tape/tape.h"

namespace tracejit::freeze {
namespace {

using ad::Value;

Frame FrameFor(const Recording& recording, const Inputs& inputs) {
  Frame frame;
  for (size_t i = 0; i < inputs.widths.size(); ++i) {
    if (recording.widths[i] == inputs.widths[i]) continue;
    frame.widths.emplace_back(recording.widths[i], inputs.widths[i]);
  }
  frame.registers.reserve(recording.script.register_count);
  for (const Inputs::Item& item : inputs.items) frame.registers.push_back(item.buffer);
  // A loan may end before the derivative is taken.
  for (const uint32_t saved : recording.saved_items) {
    const Inputs::Item& item = inputs.items[saved];
    if (!item.buffer->is_borrowed()) continue;
    frame.registers[saved] = Duplicate(item.var.backend(), item.var.type(), *item.buffer);
  }
  return frame;
}

std::vector<Value> MakeVariables(const Recording& recording, const Inputs& inputs,
                                 const Frame& frame, const std::vector<Var>& values) {
  std::vector<Value> variables;
  variables.reserve(inputs.variables.size() + recording.new_variables.size());
  for (const Inputs::Variable& variable : inputs.variables) variables.push_back(variable.value);
  for (const uint32_t value : recording.new_variables) variables.emplace_back(values[value]);
  for (const uint32_t leaf : recording.new_leaves) {
    variables[leaf] = ad::NewVariable(variables[leaf], nullptr);
  }
  for (const Recording::Group& group : recording.groups) {
    std::vector<Value> operands;
    std::vector<Var> outputs;
    operands.reserve(group.inputs.size());
    outputs.reserve(group.outputs.size());
    for (const uint32_t input : group.inputs) operands.push_back(variables[input]);
    for (const uint32_t output : group.outputs) outputs.push_back(variables[output].var());
    std::vector<Value> attached = AttachDerivative(group.derivative, frame, operands, outputs);
    for (size_t i = 0; i < attached.size(); ++i)
      variables[group.outputs[i]] = std::move(attached[i]);
  }
  return variables;
}

}  // namespace

bool Fits(const Recording& recording, const Inputs& inputs) {
  for (size_t i = 0; i < inputs.widths.size(); ++i) {
    if (recording.widths[i] == inputs.widths[i]) continue;
    if (std::ranges::binary_search(recording.pinned, recording.widths[i]) ||
        std::ranges::binary_search(recording.pinned, inputs.widths[i])) {
      return false;
    }
  }
  // The traversal would have to go on into the caller's operations.
  return std::ranges::none_of(recording.starts, [&](uint32_t start) {
    const auto never = [](const ad::TapeNode&) { return false; };
    return ad::Slice({}, {inputs.variables[start].value.tape()}, never).size() > 1;
  });
}

std::vector<array::ArrayRef> Replay(const Recording& recording, const Inputs& inputs) {
  Frame frame = FrameFor(recording, inputs);
  Run(recording.script, frame);
  std::vector<Var> values;
  values.reserve(inputs.items.size() + recording.script.results.size());
  for (const Inputs::Item& item : inputs.items) values.push_back(item.var);
  for (const Source& result : recording.script.results) values.push_back(Resolve(result, frame));

  const std::vector<Value> variables = MakeVariables(recording, inputs, frame, values);
  for (const Recording::Gradient& gradient : recording.gradients) {
    variables[gradient.variable].tape()->ExchangeGradient(
        gradient.value == kAbsent ? Value() : Value(values[gradient.value]));
  }

  std::vector<array::ArrayRef> arrays = inputs.arrays;
  arrays.resize(recording.array_count);
  for (const Recording::Contents& contents : recording.contents) {
    array::ArrayRef& array = arrays[contents.array];
    if (!array) array = MakeRef<array::Array>(*contents.type, Value());
  }
  for (const Recording::Contents& contents : recording.contents) {
    array::Array& array = *arrays[contents.array];
    if (contents.value != kAbsent) {
      array.value =
          Value(values[contents.value],
                contents.variable == kAbsent ? nullptr : variables[contents.variable].tape());
      continue;
    }
    array.shape = contents.shape;
    array.entries.clear();
    for (const uint32_t entry : contents.entries) array.entries.push_back(arrays[entry]);
  }
  std::vector<array::ArrayRef> results;
  results.reserve(recording.results.size());
  for (const uint32_t result : recording.results) results.push_back(arrays[result]);
  return results;
}

}  // namespace tracejit::freeze
