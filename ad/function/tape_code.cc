#include "ad/function/tape_code.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/hash/hash.h"
#include "ir/base/origin.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {

bool TapeCode::Node::operator==(const Node& other) const {
  const auto fields = [](const Node& node) {
    return std::tie(node.kind, node.op, node.type, node.length, node.number, node.result,
                    node.operands);
  };
  if (fields(*this) != fields(other)) return false;
  return rule == other.rule || (rule && other.rule && rule->variant() == other.rule->variant() &&
                                rule->name() == other.rule->name());
}

std::vector<bool> TapeCode::ResultsOf(const std::vector<bool>& chosen) const {
  std::vector<bool> reached;
  reached.reserve(nodes.size());
  const auto is_reached = [&](uint32_t node) { return node != kNoSource && reached[node]; };
  for (const Node& node : nodes) {
    reached.push_back(node.kind == Operation::Kind::kParameter
                          ? chosen[node.number]
                          : std::ranges::any_of(node.operands, is_reached, &Operand::source));
  }
  std::vector<bool> outcome;
  outcome.reserve(results.size());
  for (const uint32_t node : results) outcome.push_back(is_reached(node));
  return outcome;
}

size_t HashOf(const TapeCode& tape) {
  size_t hash = absl::HashOf(tape.inputs, tape.results);
  for (const TapeCode::Node& node : tape.nodes) {
    hash = absl::HashOf(hash, node.op, node.result, node.rule ? node.rule->variant() : 0);
    for (const auto [kept, source] : node.operands) hash = absl::HashOf(hash, kept, source);
  }
  return hash;
}

std::vector<Edge> RecordAgain(const TapeCode& tape, Scope* body, absl::Span<const Var> steps,
                              absl::Span<const Edge> inputs) {
  std::vector<Edge> nodes;
  nodes.reserve(tape.nodes.size());
  const auto value_of = [&](StepId id) { return id == kNoStep ? Var() : steps[id]; };
  const auto node_of = [&](uint32_t source) {
    return source == kNoSource ? nullptr : nodes[source].node();
  };
  for (const TapeCode::Node& node : tape.nodes) {
    if (node.kind == Operation::Kind::kParameter) {
      nodes.push_back(inputs[node.number]);
      continue;
    }
    const ScopedOrigin origin(node.origin);
    Operation operation = {.kind = node.kind,
                           .op = node.op,
                           .number = node.number,
                           .operands = {},
                           .result = value_of(node.result),
                           .rule = node.rule};
    for (const auto [kept, source] : node.operands)
      operation.operands.emplace_back(value_of(kept), node_of(source));
    Var like = trace::Literal(inputs[0].var.backend(), node.type, 0);
    if (node.length != 0) like = trace::LocalFill(like, node.length);
    nodes.emplace_back(TapeNode::Make(like, body, std::move(operation), /*is_tentative=*/false));
  }
  std::vector<Edge> results;
  results.reserve(tape.results.size());
  for (const uint32_t node : tape.results) results.emplace_back(Var(), node_of(node));
  return results;
}

}  // namespace tracejit::ad
