#include "ir/transform/inline.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/base/origin.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/call.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"

namespace tracejit::transform {
namespace {

class Inliner {
 public:
  Inliner(const Function& function, const Var& guard, absl::Span<const Var> arguments)
      : function_(function), program_(function.body()), guard_(guard), values_(function.size()) {
    for (StepId id = 0; id + 1 < program_.size(); ++id) {
      const Step& step = program_[id];
      if (step.op == Op::kLiteral) {
        values_[id] = step.mode == kGuard ? guard
                                          : trace::Literal(program_.backend, step.type,
                                                           function.constants()[step.index]);
      } else if (step.op != Op::kParameter) {
        members_[step.home].push_back(id);
      } else if (step.home == kNoStep) {
        values_[id] = arguments[step.index];
      }
    }
  }

  std::vector<Var> Run() && {
    RecordMembers(kNoStep);
    return std::move(values_);
  }

 private:
  void RecordMembers(StepId home) {
    const auto members = members_.find(home);
    if (members == members_.end()) return;
    for (const StepId id : members->second) Record(id);
  }

  void Record(StepId id) {
    const Step& step = program_[id];
    const ScopedOrigin origin(program_.origins.empty() ? 0 : program_.origins[id]);
    if (step.op == Op::kLoop) return RecordLoop(id);
    if (step.op == Op::kResult) {
      values_[id] = results_.at(program_.operands(id)[0])[step.index];
      return;
    }
    trace::VarList x;
    for (const StepId operand : program_.operands(id)) x.push_back(values_[operand]);
    if (step.op == Op::kCall) {
      results_[id] = trace::RecordCall(program_.functions[step.index], Widened(step, x[0]),
                                       absl::MakeConstSpan(x).subspan(1));
      return;
    }
    if (HasSeveralResults(step.op)) {
      results_[id] = trace::RecordSeveralAgain({step.op, step.type, step.mode, 0, step.index}, x);
      return;
    }
    if (IsScatter(step.op)) x[3] = Widened(step, x[3]);
    const Bits bits = step.op == Op::kCheck ? function_.constants()[step.index] : step.index;
    values_[id] = trace::RecordAnyAgain({step.op, step.type, step.mode, step.length, bits}, x);
  }

  Var Widened(const Step& step, const Var& mask) const {
    if (step.home != kNoStep || mask.free_width() != 1) return mask;
    return trace::Broadcast(mask, Extent::Free(guard_.free_width()));
  }

  void RecordLoop(StepId id) {
    const LoopView loop(program_, id);
    trace::Body body;
    body.scope = Scope::Body(trace_state.scope);
    body.mask = values_[loop.mask()] =
        trace::Parameter(body.scope.get(), trace::True(program_.backend));
    std::vector<Var> initial;
    for (uint32_t i = 0; i < loop.states(); ++i) {
      initial.push_back(values_[loop.initial(i)]);
      body.parameters.push_back(values_[loop.parameter(i)] =
                                    trace::Parameter(body.scope.get(), initial.back()));
    }
    {
      const ScopedContext context(body.scope.get(), body.mask, /*strict=*/false);
      RecordMembers(loop.mask());
    }
    for (uint32_t i = 0; i < loop.states(); ++i) body.results.push_back(values_[loop.next(i)]);
    body.results.push_back(values_[loop.condition()]);
    const trace::LoopOptions options = {.hint = static_cast<LoopHint>(program_[id].mode),
                                        .width = guard_.free_width()};
    results_[id] = trace::MakeLoop(body, initial, values_[loop.entry()], options).results;
  }

  const Function& function_;
  const Program& program_;
  const Var& guard_;
  std::vector<Var> values_;
  absl::flat_hash_map<StepId, std::vector<StepId>> members_;  // By their home.
  absl::flat_hash_map<StepId, std::vector<Var>> results_;
};

}  // namespace

std::vector<Var> InlineSteps(const Function& function, const Var& guard,
                             absl::Span<const Var> arguments) {
  const auto context = ScopedContext::NotStrict();
  return Inliner(function, guard, arguments).Run();
}

std::vector<Var> Call(const std::shared_ptr<const Function>& function, const Var& guard,
                      absl::Span<const Var> arguments) {
  const absl::Span<const StepId> steps = function->results();
  if (!IsSmall(function->cost(), arguments.size() + steps.size())) {
    return trace::RecordCall(function, guard, arguments);
  }
  const std::vector<Var> values = InlineSteps(*function, guard, arguments);
  std::vector<Var> results;
  results.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const Var& value = values[steps[i]];
    const bool is_narrow = value.free_width() == 1 && function->written(i) == kNoParameter;
    results.push_back(is_narrow ? trace::Broadcast(value, Extent::Free(guard.free_width()))
                                : value);
  }
  return results;
}

}  // namespace tracejit::transform
