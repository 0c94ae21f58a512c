#include "ir/trace/call.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::trace {

std::vector<Var> RecordCall(std::shared_ptr<const Function> function, const Var& guard,
                            absl::Span<const Var> arguments) {
  const absl::Span<const Function::Parameter> parameters = function->parameters();
  absl::InlinedVector<const Var*, 16> lanes = {&guard};
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].use == Use::kLane) lanes.push_back(&arguments[i]);
  }
  NodeSpec spec = LaneSpec("func", lanes);

  absl::InlinedVector<Var, 16> operands = {guard};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Use use = parameters[i].use;
    if (use == Use::kWrite) {
      // The call replaces traced code, whose own write has made the array look like a stale copy.
      const auto context = ScopedContext::NotStrict();
      operands.push_back(AddressedArray("func", arguments[i], spec, /*writes=*/true));
    } else if (use == Use::kRead) {
      operands.push_back(AddressedArray("func", arguments[i], spec, /*writes=*/false));
    } else {
      operands.push_back(use == Use::kLane ? arguments[i] : LiteralLike(arguments[i], 0));
    }
  }
  absl::InlinedVector<Node*, 16> nodes;
  for (const Var& operand : operands) nodes.push_back(operand.node());

  spec.op = Op::kCall;
  spec.result_count = static_cast<uint32_t>(function->results().size());
  Var call;
  std::vector<Var> results(spec.result_count);
  Graph graph;
  call = graph.Add(spec, nodes);
  const Function& callee = *(call.node()->extra->function = std::move(function));
  for (uint32_t i = 0; i < results.size(); ++i) {
    const uint32_t written = callee.written(i);
    const bool is_version = written != kNoParameter;
    results[i] = graph.Add({.op = Op::kResult,
                            .type = callee.body()[callee.results()[i]].type,
                            .backend = spec.backend,
                            .is_version = is_version,
                            .width = is_version ? nodes[1 + written]->width : spec.width,
                            .scope = is_version ? Scope::BodyOf(spec.scope) : spec.scope,
                            .bits = i},
                           {call.node()});
  }
  return results;
}

}  // namespace tracejit::trace
