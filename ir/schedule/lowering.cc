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
  return !step.is_array() && Info(step.op).results == Results::kOne;
}

// It is neither folded nor expanded, so that it has the same bits in every kernel.
ValueId Approximate(KernelBuilder& b, Op op, absl::Span<const ValueId> operands) {
  const bool uniform = b.is_uniform(operands.front()) && b.is_uniform(operands.back());
  Instruction in = {.op = op, .type = Type::kFloat32, .uniform = uniform, .mode = kApproximate};
  for (size_t i = 0; i < operands.size(); ++i)
    in.operands[i] = uniform ? operands[i] : b.Varying(operands[i]);
  return b.Pure(in);
}

}  // namespace

Lowering::Lowering(const Dataflow& flow, absl::Span<const uint64_t> trace_order,
                   size_t scratch_budget)
    : flow_(flow),
      program_(flow.program()),
      variations_(flow),
      values_(program_.size(), kNoValue),
      trace_order_(trace_order),
      scratch_budget_(scratch_budget),
      defined_in_(program_.size()),
      arrays_(program_.size(), kNoStep),
      positions_(program_.size()),
      last_uses_(program_.size()) {}

void Lowering::Begin(bool scalar, Callees& callees) {
  ++kernel_number_;
  kernel_ = Kernel();
  slots_.clear();
  external_rows_.reset();
  builder_.emplace(scalar);
  marker_ = Marker(program_, *builder_, callees.sections);
  callees_ = &callees;
}

void Lowering::LowerSteps(absl::Span<const StepId> steps, absl::Span<const StepId> outputs) {
  const Ordering ordering = OrderSteps(flow_, steps, outputs, kNoStep, trace_order_);
  // A launch stores each output at once, and a function returns them at its end.
  NoteUses(ordering, is_function() ? outputs : absl::Span<const StepId>());
  LowerRuns(ordering.rest);
}

void Lowering::Provide(StepId id, ValueId value, Variation variation) {
  values_[id] = value;
  defined_in_[id] = kernel_number_;
  variations_.Set(id, variation);
}

uint32_t Lowering::Slot(StepId id, BufferUse::Access access, ReduceOp op) {
  using Access = BufferUse::Access;
  const auto [entry, is_new] = slots_.try_emplace(BufferOf(id), kernel_.buffers.size());
  if (is_new) {
    kernel_.buffers.push_back({program_[id].type, access, op});
  }
  BufferUse& use = kernel_.buffers[entry->second];
  if (access == Access::kLanes) {
    use.access = access;
  } else if (access != Access::kRead && (use.access != access || use.op != op)) {
    use = {use.type, Access::kUpdate, ReduceOp::kNone};
  }
  return entry->second;
}

uint32_t Lowering::ReadSlot(StepId array) {
  return Slot(flow_.parent(array) != kNoStep ? arrays_[array] : array,
              IsWritten(array) ? BufferUse::Access::kUpdate : BufferUse::Access::kRead);
}

std::vector<uint32_t> Lowering::Buffers() const {
  std::vector<uint32_t> buffers(slots_.size());
  for (const auto& [buffer, slot] : slots_) buffers[slot] = buffer;
  return buffers;
}

void Lowering::NoteUses(const Ordering& ordering, absl::Span<const StepId> roots) {
  uint32_t position = 0;
  for (const std::vector<Run>* runs : {&ordering.head, &ordering.rest}) {
    for (const Run& run : *runs) {
      for (const StepId mask : run.masks) last_uses_[mask] = position + 1;
      for (const StepId id : run.steps) {
        positions_[id] = last_uses_[id] = ++position;
        for (const Input& input : flow_.inputs(id)) last_uses_[input.value] = position;
      }
    }
  }
  for (const StepId root : roots) last_uses_[root] = kAfterAll;
}

void Lowering::LowerRuns(absl::Span<const Run> runs) {
  for (const Run& run : runs) {
    if (!run.masks.empty()) {
      marker_.InBlock(Section::Kind::kBranch, run.masks.back(), [&] { LowerGuarded(run); });
      continue;
    }
    for (const StepId id : run.steps) LowerStep(id);
  }
}

void Lowering::LowerGuarded(const Run& run) {
  ValueId lanes = kNoValue;
  for (const StepId mask : run.masks) {
    if (flow_.parent(mask) == kNoStep && defined_in_[mask] != kernel_number_) Load(mask);
    lanes = lanes == kNoValue ? values_[mask] : builder_->Apply(Op::kAnd, {lanes, values_[mask]});
  }
  // What is loaded stays in use after the block, so it is loaded before.
  for (const StepId id : run.steps) defined_in_[id] = kernel_number_;
  for (const StepId id : run.steps) LoadInputs(id);

  // A loop's results are steps of their own, but come into being with it.
  std::vector<ValueId*> escaping;
  const uint32_t end = positions_[run.steps.back()];
  const std::vector<ValueId> merged =
      builder_->If(builder_->is_uniform(lanes) ? lanes : builder_->Any(Running(lanes)), [&] {
        marker_.Count(builder_->is_uniform(lanes) ? running_ : Running(lanes));
        tested_masks_ = run.masks;
        for (const StepId id : run.steps) LowerStep(id);
        tested_masks_.clear();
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
  for (const Input& input : flow_.inputs(id)) {
    if (input.use == Use::kLane && defined_in_[input.value] != kernel_number_) Load(input.value);
  }
}

void Lowering::Define(StepId id, ValueId value) {
  values_[id] = value;
  defined_in_[id] = kernel_number_;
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
  marker_.BeginStep(id);
  LoadInputs(id);
  if (step.is_array()) {
    arrays_[id] = flow_.parent(id) == kNoStep ? id : arrays_[flow_.previous_version(id)];
    if (step.op == Op::kScatter) LowerScatter(id);
    if (step.op == Op::kOuterAdd) LowerOuterAdd(id);
  } else if (HasSeveralResults(step.op)) {
    defined_in_[id] = kernel_number_;
    if (step.op == Op::kExternal) return LowerExternal(id);
    if (step.op == Op::kCall)
      return marker_.InBlock(Section::Kind::kCall, id, [&] { LowerCall(id); });
    if (step.op == Op::kLoop)
      return marker_.InBlock(Section::Kind::kLoop, id, [&] { LowerLoop(id); });
    if (step.op == Op::kMatVec) return LowerMatVec(id);
    LowerAtomic(id);
  } else if (step.op == Op::kReduce) {
    LowerReduce(id);
  } else {
    Define(id, Compute(id));
    OnDefined(id);
  }
}

ValueId Lowering::Compute(StepId id) {
  const Step& step = program_[id];
  switch (step.op) {
    case Op::kLiteral:
    case Op::kArgument:
    case Op::kLane: return Leaf(id);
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
      if (step.mode == kApproximate)
        return Approximate(*builder_, step.op, {operands.data(), step.operand_count});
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
  const ValueId is_outside = b.Apply(Op::kLe, {size, index});
  ValueId failed = b.Apply(Op::kAnd, {mask, is_outside});
  const ValueId passed = b.Apply(Op::kAnd, {mask, b.Apply(Op::kNot, {is_outside})});
  const bool uniform = b.is_uniform(failed) && b.is_uniform(index);
  if (!uniform) {
    failed = b.Varying(Running(failed));
    index = b.Varying(index);
  }
  b.Effect({.op = Op::kReport,
            .type = Type::kUInt32,
            .uniform = uniform,
            .operands = {index, failed, is_function() ? size : kNoValue, kNoValue},
            .imm = Site(id, 0)});
  return passed;
}

ValueId Lowering::LowerGather(StepId id) {
  KernelBuilder& b = *builder_;
  const absl::Span<const StepId> operands = program_.operands(id);
  const bool is_written = IsWritten(operands[0]);
  const uint32_t slot = ReadSlot(operands[0]);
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

}  // namespace tracejit::schedule
