#include "ir/schedule/lowering.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "ir/base/scalar.h"

namespace tracejit::schedule {
namespace {

constexpr uint32_t kAfterAll = ~uint32_t{0};

bool HasValue(const Step& step) {
  return !step.is_array() && step.op != Op::kLoop && step.op != Op::kAtomic &&
         step.op != Op::kReduce;
}

}  // namespace

Lowering::Lowering(const Dataflow& flow, const Partition& partition,
                   absl::Span<const StorageId> storage_of, const ScheduleOptions& options,
                   Plan& plan)
    : flow_(flow),
      program_(flow.program()),
      partition_(partition),
      storage_of_(storage_of),
      options_(options),
      plan_(plan),
      variations_(flow),
      values_(program_.size(), kNoValue),
      defined_in_(program_.size(), kNoTask),
      arrays_(program_.size(), kNoStep),
      positions_(program_.size()),
      last_uses_(program_.size()) {}

void Lowering::LowerTask(uint32_t task) {
  const std::vector<StepId>& members = partition_.tasks[task].members;
  task_ = task;
  launch_ = &plan_.launches[task];
  kernel_ = Kernel();
  slots_.clear();
  builder_.emplace(launch_->width_class == kUnitWidth);
  running_ = builder_->Valid();

  std::vector<StepId> outputs;
  for (const StepId id : members) {
    if (partition_.in_memory[id]) outputs.push_back(id);
  }
  const Ordering ordering = OrderSteps(flow_, members, outputs, kNoStep, options_.trace_order);
  NoteUses(ordering, {});
  LowerRuns(ordering.rest);

  std::move(*builder_).Finish(kernel_);
  kernel_.argument_count = static_cast<uint32_t>(launch_->arguments.size());
  kernel_.site_count = static_cast<uint32_t>(launch_->sites.size());
  Verify(kernel_);
  launch_->kernel = std::make_shared<const Kernel>(std::move(kernel_));
}

void Lowering::NoteUses(const Ordering& ordering, absl::Span<const StepId> roots) {
  uint32_t position = 0;
  for (const std::vector<Run>* runs : {&ordering.head, &ordering.rest}) {
    for (const Run& run : *runs) {
      for (const StepId mask : run.masks) last_uses_[mask] = position + 1;
      for (const StepId id : run.steps) {
        positions_[id] = last_uses_[id] = ++position;
        for (const Use& use : flow_.inputs(id)) last_uses_[use.value] = position;
      }
    }
  }
  for (const StepId root : roots) last_uses_[root] = kAfterAll;
}

void Lowering::LowerRuns(absl::Span<const Run> runs) {
  for (const Run& run : runs) {
    if (!run.masks.empty()) {
      LowerGuarded(run);
      continue;
    }
    for (const StepId id : run.steps) LowerStep(id);
  }
}

void Lowering::LowerGuarded(const Run& run) {
  ValueId lanes = kNoValue;
  for (const StepId mask : run.masks) {
    if (flow_.parent(mask) == kNoStep && defined_in_[mask] != task_) Load(mask);
    lanes = lanes == kNoValue ? values_[mask] : builder_->Apply(Op::kAnd, {lanes, values_[mask]});
  }
  // What is loaded stays in use after the block, so it is loaded before.
  for (const StepId id : run.steps) defined_in_[id] = task_;
  for (const StepId id : run.steps) LoadInputs(id);

  // A loop's results are steps of their own, but come into being with it.
  std::vector<ValueId*> escaping;
  const uint32_t end = positions_[run.steps.back()];
  const std::vector<ValueId> merged =
      builder_->If(builder_->is_uniform(lanes) ? lanes : builder_->Any(Running(lanes)), [&] {
        for (const StepId id : run.steps) LowerStep(id);
        for (const StepId id : run.steps) {
          if (HasValue(program_[id]) && last_uses_[id] > end) escaping.push_back(&values_[id]);
        }
        std::vector<ValueId> values;
        values.reserve(escaping.size());
        for (const ValueId* value : escaping) values.push_back(*value);
        return values;
      });
  for (size_t i = 0; i < merged.size(); ++i) *escaping[i] = merged[i];
}

void Lowering::LoadInputs(StepId id) {
  if (flow_.parent(id) != kNoStep) return;
  for (const Use& use : flow_.inputs(id)) {
    if (use.kind == Use::Kind::kLane && defined_in_[use.value] != task_) Load(use.value);
  }
}

// Makes a step available that the task does not compute.
void Lowering::Load(StepId id) {
  const Step& step = program_[id];
  if (step.op == Op::kLiteral || step.op == Op::kArgument || step.op == Op::kLane) {
    return Define(id, Compute(id));
  }
  const bool uniform = step.width_class == kUnitWidth && !step.is_local();
  defined_in_[id] = task_;
  variations_.Set(id, uniform ? Variation::kUniform : Variation::kVarying);
  if (step.is_local()) {
    values_[id] = LoadLocal(id);
    return;
  }
  const uint32_t slot = Slot(id, uniform ? BufferUse::Access::kRead : BufferUse::Access::kLanes);
  values_[id] =
      builder_->Pure({.op = Op::kLoad, .type = step.type, .uniform = uniform, .imm = slot});
}

void Lowering::Define(StepId id, ValueId value) {
  values_[id] = value;
  defined_in_[id] = task_;
  const Variation variation = variations_.Infer(id);
  const bool uniform = !program_[id].is_local() && builder_->is_uniform(value);
  // Inside a loop the variations were solved beforehand, and the variables declared accordingly.
  if (flow_.parent(id) == kNoStep) {
    variations_.Set(id,
                    uniform ? Variation::kUniform : std::max(variation, Variation::kStructured));
  }
}

void Lowering::LowerStep(StepId id) {
  const Step& step = program_[id];
  if (step.op == Op::kParameter) return;
  LoadInputs(id);
  if (step.is_array()) {
    arrays_[id] = flow_.parent(id) == kNoStep ? id : arrays_[flow_.previous_version(id)];
    if (step.op == Op::kScatter) LowerScatter(id);
  } else if (step.op == Op::kLoop || step.op == Op::kAtomic) {
    defined_in_[id] = task_;
    step.op == Op::kLoop ? LowerLoop(id) : LowerAtomic(id);
  } else if (step.op == Op::kReduce) {
    LowerReduce(id);
  } else {
    Define(id, Compute(id));
    if (partition_.in_memory[id]) Store(id);
  }
}

ValueId Lowering::Compute(StepId id) {
  const Step& step = program_[id];
  switch (step.op) {
    case Op::kLiteral:
      if (!options_.changing[step.index]) {
        plan_.baked.push_back(step.index);
        return builder_->Literal(step.type, options_.constants[step.index]);
      }
      [[fallthrough]];
    case Op::kArgument:
      return Argument(step.type, {PlannedArgument::Source::kConstant, step.index});
    case Op::kLane: return builder_->Lane();
    case Op::kCopy:
      return step.is_local() ? OwnLocal(program_.operands(id)[0], id) : Operand(id, 0);
    case Op::kResult: return results_.at(ResultKey(program_.operands(id)[0], step.index));
    case Op::kCheck: return LowerCheck(id);
    case Op::kGather: return LowerGather(id);
    case Op::kLocalFill:
    case Op::kLocalRead:
    case Op::kLocalWrite:
    case Op::kLocalAdd: return LowerLocal(id);
    default: {
      std::array<ValueId, 3> operands = {};
      for (size_t i = 0; i < step.operand_count; ++i) operands[i] = Operand(id, i);
      return builder_->Apply(step.op == Op::kMerge ? Op::kSelect : step.op, step.type,
                             {operands.data(), step.operand_count});
    }
  }
}

ValueId Lowering::LowerCheck(StepId id) {
  KernelBuilder& b = *builder_;
  ValueId index = Operand(id, 0);
  const ValueId size = Operand(id, 1);
  const ValueId mask = Operand(id, 2);
  ValueId failed = b.Apply(Op::kAnd, {mask, b.Apply(Op::kLe, {size, index})});
  const ValueId passed = b.Apply(Op::kAnd, {mask, b.Apply(Op::kLt, {index, size})});
  const bool uniform = b.is_uniform(failed) && b.is_uniform(index);
  if (!uniform) {
    failed = b.Varying(Running(failed));
    index = b.Varying(index);
  }
  b.Effect({.op = Op::kReport,
            .type = Type::kUInt32,
            .uniform = uniform,
            .operands = {index, failed, kNoValue, kNoValue},
            .imm = launch_->sites.size()});
  launch_->sites.push_back({id});
  return passed;
}

ValueId Lowering::LowerGather(StepId id) {
  KernelBuilder& b = *builder_;
  const absl::Span<const StepId> operands = program_.operands(id);
  const bool is_written = flow_.parent(operands[0]) != kNoStep;
  const uint32_t slot = is_written ? Slot(arrays_[operands[0]], BufferUse::Access::kUpdate)
                                   : Slot(operands[0], BufferUse::Access::kRead);
  const ValueId index = values_[operands[1]];
  const ValueId mask = values_[operands[2]];
  Instruction gather = {
      .op = Op::kGather, .type = program_[id].type, .uniform = b.is_uniform(index), .imm = slot};
  gather.operands[0] = index;
  if (!gather.uniform) {
    gather.operands[1] = b.Varying(Running(mask));
    if (variations_[operands[1]] == Variation::kStructured) gather.mode = kStructured;
  } else {
    gather.operands[1] = b.is_uniform(mask) ? mask : b.Any(Running(mask));
  }
  const ValueId value = is_written ? b.Effect(gather) : b.Pure(gather);
  if (!gather.uniform || b.is_uniform(mask)) return value;
  return b.Apply(Op::kSelect, {mask, value, b.Literal(gather.type, 0)});
}

void Lowering::LowerScatter(StepId id) {
  KernelBuilder& b = *builder_;
  const auto op = static_cast<ReduceOp>(program_[id].mode & ~kDisjoint);
  const bool structured = variations_[program_.operands(id)[2]] == Variation::kStructured &&
                          !b.is_uniform(Operand(id, 2));
  const auto access =
      op == ReduceOp::kNone ? BufferUse::Access::kUpdate : BufferUse::Access::kCombine;
  b.Effect({.op = Op::kScatter,
            .type = program_[id].type,
            .mode = static_cast<uint8_t>(static_cast<uint8_t>(op) | (structured ? kStructured : 0)),
            .operands = {b.Varying(Operand(id, 1)), Operand(id, 2),
                         b.Varying(Running(Operand(id, 3))), kNoValue},
            .imm = Slot(arrays_[id], access, op)});
}

void Lowering::LowerAtomic(StepId id) {
  KernelBuilder& b = *builder_;
  const Step& step = program_[id];
  const StepId array = flow_.parent(id) == kNoStep ? id : arrays_[program_.operands(id)[0]];
  results_[ResultKey(id, 1)] = b.Effect(
      {.op = Op::kAtomic,
       .type = step.type,
       .mode = step.mode,
       .operands = {b.Varying(Operand(id, 1)), Operand(id, 2), b.Varying(Running(Operand(id, 3))),
                    step.operand_count > 4 ? b.Varying(Operand(id, 4)) : kNoValue},
       .imm = Slot(array, BufferUse::Access::kUpdate)});
}

void Lowering::LowerReduce(StepId id) {
  KernelBuilder& b = *builder_;
  const Step& step = program_[id];
  const auto op = static_cast<ReduceOp>(step.mode);
  const ValueId identity = b.Literal(step.type, Identity(op, step.type));
  const ValueId value = b.Apply(Op::kSelect, {running_, Operand(id, 0), identity});
  b.Effect({.op = Op::kReduce,
            .type = step.type,
            .mode = step.mode,
            .operands = {b.Varying(value), kNoValue, kNoValue, kNoValue},
            .imm = Slot(id, BufferUse::Access::kReduce, op)});
}

void Lowering::Store(StepId id) {
  if (program_[id].is_local()) return StoreLocal(id);
  builder_->Effect({.op = Op::kStore,
                    .type = program_[id].type,
                    .operands = {builder_->Varying(values_[id]), kNoValue, kNoValue, kNoValue},
                    .imm = Slot(id, BufferUse::Access::kStore)});
}

uint32_t Lowering::Slot(StepId id, BufferUse::Access access, ReduceOp op) {
  using Access = BufferUse::Access;
  const auto [entry, is_new] = slots_.try_emplace(storage_of_[id], kernel_.buffers.size());
  if (is_new) {
    kernel_.buffers.push_back({program_[id].type, access, op});
    launch_->buffers.push_back(storage_of_[id]);
  }
  BufferUse& use = kernel_.buffers[entry->second];
  if (access == Access::kLanes) {
    use.access = access;
  } else if (access != Access::kRead && (use.access != access || use.op != op)) {
    use = {use.type, Access::kUpdate, ReduceOp::kNone};
  }
  return entry->second;
}

ValueId Lowering::Argument(Type type, PlannedArgument source) {
  launch_->arguments.push_back(source);
  return builder_->Pure(
      {.op = Op::kArgument, .type = type, .uniform = true, .imm = launch_->arguments.size() - 1});
}

}  // namespace tracejit::schedule
