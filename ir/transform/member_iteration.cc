#include "ir/transform/member_iteration.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ir/base/origin.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/placeholder.h"

namespace tracejit::transform {
namespace {

using trace::Apply;

// Extends the parameters that vary by the states that they flow into, in any number of iterations.
void Close(const Procedure& procedure, std::vector<bool>& parameters) {
  const Program& body = procedure.body;
  std::vector<bool> steps(body.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (StepId id = 0; id < body.size(); ++id) {
      steps[id] = body[id].op == Op::kData
                      ? parameters[body[id].index]
                      : std::ranges::any_of(body.operands(id), [&](StepId x) { return steps[x]; });
    }
    for (size_t i = 0; i < procedure.results.size(); ++i) {
      if (parameters[i] || !steps[procedure.results[i]]) continue;
      parameters[i] = changed = true;
    }
  }
}

// Which operand of an op says in which lanes it may address memory, fail or run code.
std::optional<size_t> MaskPosition(Op op) {
  switch (op) {
    case Op::kLoop:
    case Op::kCall: return 0;
    case Op::kExternal: return 1;
    case Op::kCheck:
    case Op::kLocalRead: return 2;
    case Op::kLocalWrite: return 3;
    default:
      if (Has(op, kWritesArray)) return 3;
      return Has(op, kReadsArray) ? std::optional<size_t>(2) : std::nullopt;
  }
}

// Makes a node of each step of a procedure, in the order in which they were traced.
class Unpacker {
 public:
  explicit Unpacker(const Procedure& procedure)
      : procedure_(procedure), body_(procedure.body), values_(body_.size()) {
    for (StepId id = body_.size(); id-- > 0;) {
      const Step& step = body_[id];
      if (step.op == Op::kResult) {
        uint32_t& count = result_counts_[body_.operands(id)[0]];
        count = std::max(count, step.index + 1);
      } else if (step.op == Op::kLoop) {
        Ref<Scope> scope = Scope::Body(ScopeOf(step));
        scopes_[LoopView(body_, id).mask()] = std::move(scope);
      }
    }
  }

  // A placeholder for a parameter.
  Var StandIn(uint32_t parameter) const {
    const auto step = std::ranges::find_if(body_.steps, [&](const Step& each) {
      return each.op == Op::kData && each.index == parameter;
    });
    NodeSpec spec = SpecOf(*step);
    spec.op = Op::kParameter;
    spec.is_version = step->is_local();
    return Graph().Add(spec, {});
  }

  // `active` is empty, or one Bool that masks the whole body.
  std::vector<Var> Run(const Var& number, absl::Span<const Var> parameters, const Var& active) && {
    std::vector<StepId> order(body_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](StepId id) { return procedure_.trace_order[id]; });
    for (const StepId id : order) {
      values_[id] = id == procedure_.number     ? number
                    : body_[id].op == Op::kData ? parameters[body_[id].index]
                                                : Record(id, active);
    }
    std::vector<Var> results;
    results.reserve(procedure_.results.size());
    for (const StepId id : procedure_.results) results.push_back(values_[id]);
    return results;
  }

 private:
  Scope* ScopeOf(const Step& step) const {
    return step.home == kNoStep ? nullptr : scopes_.at(step.home).get();
  }

  NodeSpec SpecOf(const Step& step) const {
    return {.op = step.op,
            .type = step.type,
            .backend = body_.backend,
            .mode = step.mode,
            .is_version = (step.flags & Step::kVersion) != 0,
            .width = procedure_.bindings.widths[step.width_class],
            .length = step.length,
            .scope = ScopeOf(step)};
  }

  // Gives an inner iteration no steps unless `active`.
  static std::shared_ptr<const Iteration> Masked(const Iteration& inner, const Var& active,
                                                 trace::VarList& operands) {
    auto counted = std::make_shared<Iteration>(inner);
    if (!std::exchange(counted->has_count, true))
      operands.push_back(trace::Literal(active.backend(), Type::kUInt32, inner.trips.most));
    Var& count = operands.back();
    count = Apply(Op::kSelect, active, count, trace::LiteralLike(count, 0));
    return counted;
  }

  Var Record(StepId id, const Var& active) const {
    const Step& step = body_[id];
    const Bindings& bindings = procedure_.bindings;
    const ScopedOrigin origin(body_.origins.empty() ? 0 : body_.origins[id]);
    trace::VarList operands;
    for (const StepId operand : body_.operands(id)) operands.push_back(values_[operand]);
    if (const auto mask = MaskPosition(step.op); mask && active && step.home == kNoStep)
      operands[*mask] = Apply(Op::kAnd, operands[*mask], active);
    std::shared_ptr<const Iteration> inner;
    if (step.op == Op::kIterate) inner = bindings.iterations[step.index];
    if (inner != nullptr && active) inner = Masked(*inner, active, operands);

    NodeSpec spec = SpecOf(step);
    const bool is_constant = Has(step.op, kIsConstant) || step.op == Op::kCheck;
    spec.bits = is_constant ? bindings.constants[step.index] : step.index;
    if (const auto count = result_counts_.find(id); count != result_counts_.end())
      spec.result_count = count->second;
    std::vector<Node*> nodes;
    for (const Var& operand : operands) nodes.push_back(operand.node());
    Var var = Graph().Add(spec, nodes);
    if (step.op == Op::kRoutine) var.node()->extra->routine = bindings.routines[step.index];
    if (step.op == Op::kCall) var.node()->extra->function = body_.functions[step.index];
    if (step.op == Op::kIterate) var.node()->extra->iteration = std::move(inner);
    return var;
  }

  const Procedure& procedure_;
  const Program& body_;
  std::vector<Var> values_;
  absl::flat_hash_map<StepId, Ref<Scope>> scopes_;  // By the mask of the loop.
  absl::flat_hash_map<StepId, uint32_t> result_counts_;
};

}  // namespace

MemberIteration::MemberIteration(const trace::NodeCopy& node, const std::vector<bool>& varies)
    : iteration(IterationOf(node)),
      number(trace::Placeholder(node.var.backend(), Type::kUInt32, 1)) {
  const Procedure& procedure = iteration.procedure;
  const uint32_t carried = iteration.states() - iteration.blank;
  const std::optional<uint32_t> condition = iteration.trips.condition;
  state_varies = varies;
  state_varies.insert(state_varies.begin() + carried, iteration.blank, false);
  Close(procedure, state_varies);
  is_masked = (iteration.has_count && varies.back()) || (condition && state_varies[*condition]);
  state_varies.resize(iteration.states());
  if (is_masked) state_varies.assign(iteration.states(), true);

  Unpacker unpacker(procedure);
  for (uint32_t i = 0; i < iteration.states(); ++i) states.push_back(unpacker.StandIn(i));
  std::vector<Var> parameters = states;
  for (size_t k = carried; k < node.operands.size(); ++k) {
    const Var& operand = node.operands[k];
    const auto parameter = static_cast<uint32_t>(parameters.size());
    parameters.push_back(!varies[k] ? operand
                         : parameter < procedure.parameter_count
                             ? unpacker.StandIn(parameter)
                             : trace::Placeholder(operand.backend(), operand.type(), 1));
    if (varies[k]) operands.emplace_back(parameters.back(), operand);
  }

  Var active;
  if (is_masked) {
    active = condition ? states[*condition] : trace::True(number.backend());
    if (iteration.has_count)
      active = Apply(Op::kAnd, active, Apply(Op::kLt, number, parameters.back()));
  }
  next = std::move(unpacker).Run(number, parameters, active);
  // The rows of a blank state that a member does not reach are arbitrary anyway.
  for (uint32_t i = 0; i < carried && is_masked; ++i)
    next[i] = Apply(Op::kSelect, active, next[i], states[i]);
}

}  // namespace tracejit::transform
