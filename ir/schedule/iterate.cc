#include "ir/schedule/iterate.h"

#include <algorithm>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/base/error.h"
#include "ir/registry/graph.h"
#include "ir/registry/hints.h"
#include "ir/registry/scope.h"
#include "ir/schedule/capture.h"
#include "ir/trace/placeholder.h"
#include "ir/trace/subgraph.h"

namespace tracejit::schedule {
namespace {

// The nodes under `values` that may depend on one of `placeholders`, oldest first.
std::vector<trace::NodeCopy> Candidates(absl::Span<const Var> values,
                                        absl::Span<const Var> placeholders) {
  uint64_t first = ~uint64_t{0};
  for (const Var& placeholder : placeholders) first = std::min(first, placeholder.id());
  return *trace::CopySubgraph(
      values, [&](const Node& node) { return node.is_abstract && node.id >= first; });
}

absl::flat_hash_set<const Node*> VaryingNodes(const IterationBody& body) {
  std::vector<Var> placeholders = body.states;
  placeholders.push_back(body.number);
  std::vector<Var> values = body.next;
  for (const auto& [placeholder, value] : body.definitions) {
    placeholders.push_back(placeholder);
    values.push_back(value);
  }
  absl::flat_hash_set<const Node*> varying;
  for (const Var& placeholder : placeholders) varying.insert(placeholder.node());
  const auto varies = [&](const Var& var) { return varying.contains(var.node()); };
  for (const trace::NodeCopy& node : Candidates(values, placeholders)) {
    if (std::ranges::any_of(node.operands, varies)) varying.insert(node.var.node());
  }
  return varying;
}

bool IsBetterRepeated(const Node& node) {
  return Scope::BodyOf(node.scope) != nullptr || node.op == Op::kCopy ||
         (node.op == Op::kArgument && node.mode == kHoldsWidth) || IsShortFormula(node);
}

void CheckOperand(const Var& operand, BackendId backend) {
  if (operand.backend() != backend) {
    Fail(ErrorKind::kRuntime, "tracejit.scan(): the arrays are on different backends, ",
         Name(backend), " and ", Name(operand.backend()), ". Convert some of them first.");
  }
  if (Scope::BodyOf(operand.scope()) != nullptr) {
    Fail(ErrorKind::kRuntime,
         "tracejit.scan(): it works on whole arrays, so the values and gradients of a symbolic "
         "loop's lanes cannot pass through it. Use mode=\"evaluated\" for that loop.");
  }
}

}  // namespace

std::vector<Var> RecordIteration(const IterationBody& body, absl::Span<const Var> initial,
                                 const Var& count, Trips trips) {
  if (body.states.empty()) return {};
  const BackendId backend = body.number.backend();
  for (const Var& value : body.next) CheckOperand(value, backend);
  const absl::flat_hash_set<const Node*> varying = VaryingNodes(body);
  absl::flat_hash_map<const Node*, Node*> definitions;
  for (const auto& [placeholder, value] : body.definitions) {
    definitions[placeholder.node()] = value.node();
  }

  std::vector<Var> parameters = body.states;
  auto iteration = std::make_shared<Iteration>();
  iteration->procedure = Capture().TakeProcedure(
      body.number, body.next, definitions,
      [&](const Node& node) { return varying.contains(&node) || IsBetterRepeated(node); },
      parameters);
  iteration->trips = std::move(trips);
  iteration->blank = static_cast<uint32_t>(body.states.size() - initial.size());
  iteration->has_count = static_cast<bool>(count);
  for (const uint32_t width : iteration->procedure.bindings.widths) PinWidth(width);

  std::vector<Var> operands(initial.begin(), initial.end());
  operands.insert(operands.end(), parameters.begin() + std::ssize(body.states), parameters.end());
  if (count) operands.push_back(count);
  return RecordIteration(std::move(iteration), operands);
}

std::vector<Var> RecordIteration(std::shared_ptr<const Iteration> iteration,
                                 absl::Span<const Var> operands) {
  const Procedure& procedure = iteration->procedure;
  const BackendId backend = procedure.body.backend;
  std::vector<Node*> nodes;
  for (const Var& operand : operands) {
    CheckOperand(operand, backend);
    nodes.push_back(operand.node());
  }
  const uint32_t states = iteration->states();
  const Var iterate =
      Graph().Add({.op = Op::kIterate, .backend = backend, .result_count = states}, nodes);
  iterate.node()->extra->iteration = std::move(iteration);

  std::vector<Var> results(states);
  for (uint32_t i = 0; i < states; ++i) {
    const NodeSpec spec = {.op = Op::kResult,
                           .type = procedure.body[i].type,
                           .backend = backend,
                           .width = procedure.bindings.widths[procedure.body[i].width_class],
                           .bits = i};
    results[i] = Graph().Add(spec, {iterate.node()});
  }
  return results;
}

Iteration CaptureOnce(absl::Span<const Var> values, std::vector<Var>& operands) {
  std::vector<Var> parameters;
  for (const Var& value : values) {
    parameters.push_back(
        trace::Placeholder(value.backend(), value.type(), Extent::Free(value.free_width())));
  }
  Iteration iteration = {
      .procedure = Capture().TakeProcedure(
          trace::Placeholder(values[0].backend(), Type::kUInt32, 1), values, {},
          [](const Node& node) { return node.op != Op::kData && node.op != Op::kArgument; },
          parameters),
      .trips = {.most = 1},
      .blank = static_cast<uint32_t>(values.size())};
  operands.insert(operands.end(), parameters.begin() + iteration.blank, parameters.end());
  return iteration;
}

std::vector<bool> UsedBy(absl::Span<const Var> values, absl::Span<const Var> placeholders) {
  absl::flat_hash_set<uint64_t> reached;
  for (const trace::NodeCopy& node : Candidates(values, placeholders)) {
    if (node.op == Op::kParameter) reached.insert(node.var.id());
  }
  std::vector<bool> used;
  for (const Var& placeholder : placeholders) used.push_back(reached.contains(placeholder.id()));
  return used;
}

}  // namespace tracejit::schedule
