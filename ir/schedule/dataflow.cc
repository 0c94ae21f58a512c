#include "ir/schedule/dataflow.h"

#include "ir/base/error.h"
#include "ir/schedule/worklist.h"

namespace tracejit::schedule {

Dataflow::Dataflow(const Program& program, absl::Span<const StepId> roots)
    : program_(program),
      needed_(program.size()),
      parents_(program.size(), kNoStep),
      inputs_(program.size()) {
  absl::flat_hash_map<StepId, StepId> loop_of_mask;
  for (StepId id = 0; id < program.size(); ++id) {
    if (program[id].op != Op::kLoop) continue;
    const LoopView loop(program, id);
    loop_of_mask[loop.mask()] = id;
    for (uint32_t i = 0; i < loop.states(); ++i) states_[loop.parameter(i)] = i;
  }
  for (StepId id = 0; id < program.size(); ++id) {
    if (program[id].home == kNoStep) continue;
    const auto loop = loop_of_mask.find(program[id].home);
    if (loop == loop_of_mask.end()) FailInternal("a symbolic value is outside its loop");
    parents_[id] = loop->second;
  }

  MarkNeeded(roots);
  std::vector<StepId> outermost;
  for (StepId id = 0; id < program.size(); ++id) {
    if (!needed_[id]) continue;
    (parents_[id] == kNoStep ? outermost : members_[parents_[id]]).push_back(id);
    CollectInputs(id);
  }
  members_[kNoStep] = std::move(outermost);
}

void Dataflow::MarkNeeded(absl::Span<const StepId> roots) {
  Worklist work(program_.size());
  const auto need = [&](StepId id) {
    if (!needed_[id]) work.Add(id);
    needed_[id] = true;
  };
  for (StepId id = 0; id < program_.size(); ++id) {
    if (program_[id].is_stored()) need(id);
  }
  for (const StepId root : roots) need(root);
  while (!work.empty()) {
    const StepId id = work.TakeLargest();
    const Step& step = program_[id];
    if (step.op == Op::kLoop) {
      const LoopView loop(program_, id);
      for (const StepId part : {loop.entry(), loop.mask(), loop.condition()}) need(part);
      continue;
    }
    if (step.op == Op::kCall) {
      need(program_.operands(id)[0]);
      continue;
    }
    for (const StepId operand : program_.operands(id)) need(operand);
    if (step.op == Op::kParameter && step.home != kNoStep && !is_loop_mask(id)) {
      const LoopView loop(program_, parents_[id]);
      need(loop.initial(state_of(id)));
      need(loop.next(state_of(id)));
    } else if (step.op == Op::kResult) {
      const StepId owner = program_.operands(id)[0];
      results_[ResultKey(owner, step.index)] = id;
      if (program_[owner].op == Op::kLoop) need(LoopView(program_, owner).parameter(step.index));
      if (program_[owner].op != Op::kCall) continue;
      for (const uint32_t i : CalleeOf(program_, owner).needs(step.index)) {
        need(program_.operands(owner)[1 + i]);
      }
    }
  }
}

void Dataflow::AddUse(StepId user, StepId value, Use use) {
  while (parents_[user] != parents_[value]) {
    user = parents_[user];
    if (user == kNoStep) FailInternal("a value is used outside its loop");
    if (use == Use::kWrite) FailInternal("a loop writes an array that it does not carry");
  }
  inputs_[user].push_back({value, use});
}

void Dataflow::CollectArguments(StepId call) {
  const Function& callee = CalleeOf(program_, call);
  const absl::Span<const StepId> operands = program_.operands(call);
  AddUse(call, operands[0], Use::kLane);
  std::vector<bool> passed(callee.parameters().size());
  for (uint32_t k = 0; k < callee.results().size(); ++k) {
    if (result(call, k) == kNoStep) continue;
    for (const uint32_t i : callee.needs(k)) passed[i] = true;
  }
  for (size_t i = 0; i < passed.size(); ++i) {
    if (passed[i]) AddUse(call, operands[1 + i], callee.parameters()[i].use);
  }
}

void Dataflow::CollectInputs(StepId id) {
  const Op op = program_[id].op;
  if (op == Op::kCall) return CollectArguments(id);
  if (op != Op::kLoop) {
    const absl::Span<const StepId> operands = program_.operands(id);
    for (size_t i = 0; i < operands.size(); ++i) AddUse(id, operands[i], UseOf(op, i, nullptr));
    return;
  }
  const LoopView loop(program_, id);
  AddUse(id, loop.entry(), Use::kLane);
  if (parents_[loop.condition()] != id) AddUse(id, loop.condition(), Use::kLane);
  for (uint32_t i = 0; i < loop.states(); ++i) {
    if (!needed_[loop.parameter(i)]) continue;
    const bool is_array = program_[loop.parameter(i)].is_array();
    AddUse(id, loop.initial(i), is_array ? Use::kWrite : Use::kLane);
    if (parents_[loop.next(i)] != id) AddUse(id, loop.next(i), Use::kLane);
  }
}

absl::Span<const StepId> Dataflow::members(StepId loop) const { return members_.at(loop); }

StepId Dataflow::result(StepId id, uint32_t index) const {
  const auto entry = results_.find(ResultKey(id, index));
  return entry == results_.end() ? kNoStep : entry->second;
}

StepId Dataflow::previous_version(StepId id) const {
  if (program_[id].op != Op::kParameter) return PreviousVersion(program_, id);
  return LoopView(program_, parents_[id]).initial(state_of(id));
}

bool Dataflow::writes(StepId call) const {
  const Function& callee = CalleeOf(program_, call);
  for (uint32_t i = 0; i < callee.results().size(); ++i) {
    if (callee.written(i) != kNoParameter && result(call, i) != kNoStep) return true;
  }
  return false;
}

}  // namespace tracejit::schedule
