#include "ir/schedule/dataflow.h"

#include "ir/base/error.h"
#include "ir/schedule/worklist.h"

namespace tracejit::schedule {
namespace {

Use::Kind KindOfUse(Op op, size_t position) {
  if (op == Op::kRoutine || (op == Op::kGather && position == 0)) return Use::Kind::kRead;
  if ((op == Op::kScatter || op == Op::kAtomic) && position == 0) return Use::Kind::kWrite;
  return Use::Kind::kLane;
}

}  // namespace

Dataflow::Dataflow(const Program& program)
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

  MarkNeeded();
  std::vector<StepId> outermost;
  for (StepId id = 0; id < program.size(); ++id) {
    if (!needed_[id]) continue;
    (parents_[id] == kNoStep ? outermost : members_[parents_[id]]).push_back(id);
    CollectInputs(id);
  }
  members_[kNoStep] = std::move(outermost);
}

void Dataflow::MarkNeeded() {
  Worklist work(program_.size());
  const auto need = [&](StepId id) {
    if (!needed_[id]) work.Add(id);
    needed_[id] = true;
  };
  for (StepId id = 0; id < program_.size(); ++id) {
    if (program_[id].is_stored()) need(id);
  }
  while (!work.empty()) {
    const StepId id = work.TakeLargest();
    const Step& step = program_[id];
    if (step.op == Op::kLoop) {
      const LoopView loop(program_, id);
      for (const StepId part : {loop.entry(), loop.mask(), loop.condition()}) need(part);
      continue;
    }
    for (const StepId operand : program_.operands(id)) need(operand);
    if (step.op == Op::kParameter && !is_loop_mask(id)) {
      const LoopView loop(program_, parents_[id]);
      need(loop.initial(state_of(id)));
      need(loop.next(state_of(id)));
    } else if (step.op == Op::kResult) {
      const StepId owner = program_.operands(id)[0];
      results_[ResultKey(owner, step.index)] = id;
      if (program_[owner].op == Op::kLoop) need(LoopView(program_, owner).parameter(step.index));
    }
  }
}

void Dataflow::AddUse(StepId user, StepId value, Use::Kind kind) {
  while (parents_[user] != parents_[value]) {
    user = parents_[user];
    if (user == kNoStep) FailInternal("a value is used outside its loop");
    if (kind == Use::Kind::kWrite) FailInternal("a loop writes an array that it does not carry");
  }
  inputs_[user].push_back({value, kind});
}

void Dataflow::CollectInputs(StepId id) {
  const Op op = program_[id].op;
  if (op != Op::kLoop) {
    const absl::Span<const StepId> operands = program_.operands(id);
    for (size_t i = 0; i < operands.size(); ++i) AddUse(id, operands[i], KindOfUse(op, i));
    return;
  }
  const LoopView loop(program_, id);
  AddUse(id, loop.entry(), Use::Kind::kLane);
  if (parents_[loop.condition()] != id) AddUse(id, loop.condition(), Use::Kind::kLane);
  for (uint32_t i = 0; i < loop.states(); ++i) {
    if (!needed_[loop.parameter(i)]) continue;
    const bool is_array = program_[loop.parameter(i)].is_array();
    AddUse(id, loop.initial(i), is_array ? Use::Kind::kWrite : Use::Kind::kLane);
    if (parents_[loop.next(i)] != id) AddUse(id, loop.next(i), Use::Kind::kLane);
  }
}

absl::Span<const StepId> Dataflow::members(StepId loop) const { return members_.at(loop); }

StepId Dataflow::result(StepId id, uint32_t index) const {
  const auto entry = results_.find(ResultKey(id, index));
  return entry == results_.end() ? kNoStep : entry->second;
}

StepId Dataflow::previous_version(StepId id) const {
  const Step& step = program_[id];
  if (step.op == Op::kParameter) return LoopView(program_, parents_[id]).initial(state_of(id));
  const StepId first = program_.operands(id)[0];
  if (step.op != Op::kResult) return first;
  if (program_[first].op == Op::kAtomic) return program_.operands(first)[0];
  return LoopView(program_, first).initial(step.index);
}

uint32_t CostOf(const Step& step) {
  switch (step.op) {
    case Op::kLiteral:
    case Op::kArgument:
    case Op::kLane:
    case Op::kData:
    case Op::kCopy:
    case Op::kParameter:
    case Op::kResult: return 0;
    case Op::kScale:
    case Op::kScale2: return 2;
    case Op::kDiv:
    case Op::kMod:
    case Op::kSqrt:
    case Op::kRcp: return 4;
    case Op::kLoop: return 100;
    default:
      if (step.is_local()) return 100;
      return Info(step.op).kind == OpKind::kPrimitive || step.op == Op::kMerge ? 1 : 12;
  }
}

}  // namespace tracejit::schedule
