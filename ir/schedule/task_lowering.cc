#include "ir/schedule/task_lowering.h"

#include <memory>
#include <utility>

namespace tracejit::schedule {

TaskLowering::TaskLowering(const Dataflow& flow, const Partition& partition,
                           absl::Span<const StorageId> storage_of, const ScheduleOptions& options,
                           Plan& plan)
    : Lowering(flow, options.trace_order, options.scratch_budget),
      partition_(partition),
      storage_of_(storage_of),
      options_(options),
      plan_(plan) {}

void TaskLowering::LowerTask(uint32_t task) {
  const std::vector<StepId>& members = partition_.tasks[task].members;
  launch_ = &plan_.launches[task];
  Callees callees;
  if (!program_.origins.empty()) callees.sections = &launch_->sections;
  Begin(launch_->width_class == kUnitWidth, callees);
  running_ = builder_->Valid();

  std::vector<StepId> outputs;
  for (const StepId id : members) {
    if (partition_.in_memory[id]) outputs.push_back(id);
  }
  LowerSteps(members, outputs);

  std::move(*builder_).Finish(kernel_);
  marker_.Finish(kernel_);
  kernel_.functions = std::move(callees.kernels);
  kernel_.argument_count = static_cast<uint32_t>(launch_->arguments.size());
  kernel_.site_count = static_cast<uint32_t>(launch_->sites.size());
  Verify(kernel_);
  launch_->buffers = Buffers();
  launch_->kernel = std::make_shared<const Kernel>(std::move(kernel_));
}

void TaskLowering::Load(StepId id) {
  const Step& step = program_[id];
  if (step.op == Op::kLiteral || step.op == Op::kArgument || step.op == Op::kLane) {
    return Define(id, Leaf(id));
  }
  if (step.is_local()) return Provide(id, LoadLocal(id), Variation::kVarying);
  const bool uniform = step.width_class == kUnitWidth;
  const uint32_t slot = Slot(id, uniform ? BufferUse::Access::kRead : BufferUse::Access::kLanes);
  Provide(id, builder_->Pure({.op = Op::kLoad, .type = step.type, .uniform = uniform, .imm = slot}),
          uniform ? Variation::kUniform : Variation::kVarying);
}

ValueId TaskLowering::Leaf(StepId id) {
  const Step& step = program_[id];
  if (step.op == Op::kLane) return builder_->Lane();
  if (step.op == Op::kArgument || options_.changing[step.index]) {
    return Argument(step.type, {PlannedArgument::Source::kConstant, step.index});
  }
  plan_.baked.push_back(step.index);
  return builder_->Literal(step.type, options_.constants[step.index]);
}

uint32_t TaskLowering::Site(StepId id, uint32_t check) {
  launch_->sites.push_back({id, check});
  return static_cast<uint32_t>(launch_->sites.size() - 1);
}

void TaskLowering::OnDefined(StepId id) {
  if (!partition_.in_memory[id]) return;
  if (program_[id].is_local()) return StoreLocal(id);
  builder_->Effect({.op = Op::kStore,
                    .type = program_[id].type,
                    .operands = {builder_->Varying(values_[id]), kNoValue, kNoValue, kNoValue},
                    .imm = Slot(id, BufferUse::Access::kStore)});
}

ValueId TaskLowering::Argument(Type type, PlannedArgument source) {
  launch_->arguments.push_back(source);
  return builder_->Pure(
      {.op = Op::kArgument, .type = type, .uniform = true, .imm = launch_->arguments.size() - 1});
}

// Where the lane's `element` of a local is in its buffer.
ValueId TaskLowering::LocalAddress(StepId id, ValueId element) {
  KernelBuilder& b = *builder_;
  if (program_[id].width_class == kUnitWidth) return b.Varying(element);
  const ValueId width =
      Argument(Type::kUInt32, {PlannedArgument::Source::kWidth, program_[id].width_class});
  return b.Apply(Op::kAdd, {b.Apply(Op::kMul, {element, width}), b.Lane()});
}

uint32_t TaskLowering::LoadLocal(StepId id) {
  const Step& step = program_[id];
  const uint32_t array = NewScratch(step.type, step.length);
  builder_->For(step.length, [&](ValueId element) {
    const ValueId value = builder_->Pure(
        {.op = Op::kGather,
         .type = step.type,
         .mode = kStructured,
         .operands = {LocalAddress(id, element), builder_->Valid(), kNoValue, kNoValue},
         .imm = Slot(id, BufferUse::Access::kRead)});
    ScratchStore(array, value, element);
  });
  return array;
}

void TaskLowering::StoreLocal(StepId id) {
  builder_->For(program_[id].length, [&](ValueId element) {
    builder_->Effect({.op = Op::kScatter,
                      .type = program_[id].type,
                      .mode = kStructured,
                      .operands = {ScratchLoad(values_[id], element), LocalAddress(id, element),
                                   builder_->Valid(), kNoValue},
                      .imm = Slot(id, BufferUse::Access::kUpdate)});
  });
}

}  // namespace tracejit::schedule
