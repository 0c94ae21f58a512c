#include "ir/function/function.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/hash/hash.h"
#include "ir/base/error.h"
#include "ir/function/interner.h"
#include "ir/function/print.h"
#include "ir/function/verify.h"

namespace tracejit {
namespace {

template <typename T>
std::string_view BytesOf(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

}  // namespace

std::shared_ptr<const Function> Function::Get(FunctionCode code) {
  const size_t hash = absl::HashOf(HashOf(code.body), BytesOf(code.constants), code.body.origins);
  return Interner<Function>::Get(hash, code, [&] {
    Verify(code.body, kInFunction);
    return std::shared_ptr<const Function>(new Function(std::move(code)));
  });
}

Function::Function(FunctionCode code) : code_(std::move(code)), cost_(CostOf(code_.body)) {
  const Program& program = body();
  for (StepId id = 0; id < size(); ++id) {
    const Step& step = program[id];
    if (step.op != Op::kParameter || step.home != kNoStep) continue;
    parameters_.resize(std::max<size_t>(parameters_.size(), step.index + 1));
    parameters_[step.index] = {id, static_cast<Use>(step.mode)};
  }
  FindEffects();
  for (size_t i = 0; i < results().size(); ++i) needs_.push_back(FindNeeds(i));
}

void Function::AddCheck(Check check) {
  if (std::ranges::find(checks_, check) == checks_.end()) checks_.push_back(check);
}

void Function::FindEffects() {
  const Program& program = body();
  for (StepId id = 0; id + 1 < size(); ++id) {
    const Step& step = program[id];
    has_loops_ |= step.op == Op::kLoop;
    if (step.op == Op::kCheck) AddCheck({static_cast<Access>(step.mode), constants()[step.index]});
    is_deterministic_ |= IsOrderedScatter(step);
    if (step.op != Op::kCall) continue;
    const Function& callee = CalleeOf(program, id);
    has_loops_ |= callee.has_loops_;
    is_deterministic_ |= callee.is_deterministic_;
    for (const Check& check : callee.checks_) AddCheck(check);
  }
  const std::optional<std::vector<ArrayWrite>> writes = FindWrites(program);
  if (!writes) FailInternal("a function's writes are not plain:\n", ToString(program));
  for (const auto& [parameter, op] : *writes) {
    written_.push_back(parameter);
    if (parameter != kNoParameter) parameters_[parameter].op = op;
  }
}

// A loop counts as needing all of its operands, except for the arrays that it writes.
std::vector<uint32_t> Function::FindNeeds(size_t result) const {
  const Program& program = body();
  std::vector<bool> needed(size());
  needed[results()[result]] = true;
  for (StepId id = results()[result] + 1; id-- > 0;) {
    if (!needed[id]) continue;
    const absl::Span<const StepId> operands = program.operands(id);
    if (program[id].op == Op::kCall) {
      needed[operands[0]] = true;
      continue;
    }
    for (const StepId operand : operands) needed[operand] = true;
    if (program[id].op != Op::kResult || program[operands[0]].op != Op::kCall) continue;
    for (const uint32_t i : CalleeOf(program, operands[0]).needs(program[id].index)) {
      needed[program.operands(operands[0])[1 + i]] = true;
    }
  }
  std::vector<uint32_t> needs;
  for (uint32_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    if (parameter.use == Use::kWrite ? i == written_[result] : needed[parameter.step]) {
      needs.push_back(i);
    }
  }
  return needs;
}

StepId PreviousVersion(const Program& program, StepId version) {
  const Step& step = program[version];
  const StepId first = program.operands(version)[0];
  if (step.op != Op::kResult) return first;
  if (program[first].op == Op::kLoop) return LoopView(program, first).initial(step.index);
  const bool is_call = program[first].op == Op::kCall;
  return program.operands(first)[is_call ? 1 + CalleeOf(program, first).written(step.index) : 0];
}

uint32_t CostOf(const Step& step) {
  if (step.op == Op::kResult || step.op == Op::kCopy || step.operand_count == 0) return 0;
  if (Has(step.op, kRunsCode) || step.is_local()) return 100;
  if (IsProduct(step.op)) return 100 + step.operand_count;
  switch (step.op) {
    case Op::kExternal: return 100;
    case Op::kScaleAdd:
    case Op::kScale:
    case Op::kScale2: return 2;
    case Op::kDiv:
    case Op::kMod:
    case Op::kSqrt:
    case Op::kRcp: return 4;
    default: return Info(step.op).kind == OpKind::kPrimitive || step.op == Op::kMerge ? 1 : 12;
  }
}

uint32_t CostOf(const Program& body) {
  uint32_t cost = 0;
  for (StepId id = 0; id + 1 < body.size(); ++id) {
    const Step& step = body[id];
    cost += step.op == Op::kCall ? step.operand_count + CalleeOf(body, id).results().size()
                                 : CostOf(step);
  }
  return cost;
}

size_t HashOf(const Program& program) {
  return absl::HashOf(program.backend, BytesOf(program.steps), BytesOf(program.operand_lists),
                      program.functions);
}

}  // namespace tracejit
