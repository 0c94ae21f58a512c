// A function becomes a Kernel of its own, once for each set of needed results and of uniform
// arguments. Its arrays are buffer slots that each call binds, so calls on different arrays share
// it.

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/schedule/lowering.h"

namespace tracejit::schedule {
namespace {

class FunctionLowering final : public Lowering {
 public:
  // The roots of `flow` are the needed results.
  FunctionLowering(const Function& function, const Dataflow& flow,
                   absl::Span<const Variation> arguments, absl::Span<const uint64_t> order,
                   size_t scratch_budget)
      : Lowering(flow, order, scratch_budget), function_(function), arguments_(arguments) {}

  // Adds the function to `callees`, after those that it calls.
  void Lower(absl::Span<const StepId> results, bool scalar, Callees& callees) {
    Begin(scalar, callees);
    running_ = AddParameter(Type::kBool, /*uniform=*/false);
    Callees::Interface interface;
    for (uint32_t i = 0; i < function_.parameters().size(); ++i) {
      const auto [id, use, op] = function_.parameters()[i];
      if (use != Use::kLane || !flow_.is_needed(id)) continue;
      Provide(id, AddParameter(program_[id].type, arguments_[i] == Variation::kUniform),
              arguments_[i]);
      interface.ports.push_back(i);
    }

    std::vector<StepId> steps;
    for (const StepId id : flow_.members(kNoStep)) {
      if (program_[id].operand_count != 0) steps.push_back(id);
    }
    marker_.Count(running_);
    LowerSteps(steps, results);
    Return(results);

    std::move(*builder_).Finish(kernel_);
    marker_.SetFunction(static_cast<uint32_t>(callees.kernels.size()));
    marker_.Finish(kernel_);
    kernel_.body_start = 0;
    kernel_.site_count = static_cast<uint32_t>(function_.checks().size());
    interface.buffers = Buffers();
    callees.interfaces.push_back(std::move(interface));
    callees.kernels.push_back(std::move(kernel_));
  }

 private:
  ValueId AddParameter(Type type, bool uniform) {
    const ValueId value = builder_->Parameter(type, uniform, kernel_.parameters.size());
    kernel_.parameters.push_back({type, builder_->is_uniform(value)});
    return value;
  }

  void Return(absl::Span<const StepId> results) {
    std::vector<ValueId> values;
    for (const StepId id : results) {
      if (program_[id].is_array()) continue;
      values.push_back(builder_->Varying(program_[id].op == Op::kLiteral ? Leaf(id) : values_[id]));
    }
    for (const ValueId value : values) {
      builder_->Effect({.op = Op::kReturn,
                        .type = builder_->type(value),
                        .operands = {value, kNoValue, kNoValue, kNoValue},
                        .imm = kernel_.results.size()});
      kernel_.results.push_back({builder_->type(value), builder_->is_uniform(value)});
    }
  }

  bool is_function() const override { return true; }
  void Load(StepId id) override { Define(id, Leaf(id)); }
  void OnDefined(StepId /*id*/) override {}

  ValueId Leaf(StepId id) override {
    return builder_->Literal(program_[id].type, function_.constants()[program_[id].index]);
  }

  uint32_t BufferOf(StepId array) const override {
    while (program_[array].op != Op::kParameter || program_[array].home != kNoStep) {
      array = flow_.previous_version(array);
    }
    return program_[array].index;
  }

  bool IsWritten(StepId array) const override {
    return arguments_[BufferOf(array)] == Variation::kVarying;
  }

  uint32_t Site(StepId id, uint32_t check) override {
    const Step& step = program_[id];
    const Function::Check wanted =
        step.op == Op::kCall
            ? CalleeOf(program_, id).checks()[check]
            : Function::Check{static_cast<Access>(step.mode), function_.constants()[step.index]};
    const absl::Span<const Function::Check> checks = function_.checks();
    return std::ranges::find(checks, wanted) - checks.begin();
  }

  const Function& function_;
  absl::Span<const Variation> arguments_;
};

}  // namespace

uint32_t Lowering::LowerCallee(StepId id) {
  const Function& function = CalleeOf(program_, id);
  std::vector<bool> needed(function.results().size());
  std::vector<StepId> results;
  std::vector<Variation> arguments(function.parameters().size(), Variation::kUniform);
  for (uint32_t k = 0; k < needed.size(); ++k) {
    if (flow_.result(id, k) == kNoStep) continue;
    needed[k] = true;
    results.push_back(function.results()[k]);
    for (const uint32_t i : function.needs(k)) {
      const StepId argument = program_.operands(id)[1 + i];
      const Use use = function.parameters()[i].use;
      if (use == Use::kRead && IsWritten(argument)) arguments[i] = Variation::kVarying;
      if (use != Use::kLane || builder_->is_uniform(values_[argument])) continue;
      arguments[i] = std::max(variations_[argument], Variation::kStructured);
    }
  }

  Callees::Key key(&function, std::move(needed), arguments);
  if (const auto known = callees_->numbers.find(key); known != callees_->numbers.end()) {
    return known->second;
  }
  const Dataflow flow(function.body(), results);
  std::vector<uint64_t> order(function.size());
  std::iota(order.begin(), order.end(), 0);
  FunctionLowering(function, flow, arguments, order, scratch_budget_)
      .Lower(results, builder_->is_scalar(), *callees_);
  return callees_->numbers[std::move(key)] = static_cast<uint32_t>(callees_->kernels.size() - 1);
}

uint32_t Lowering::AddCallSite(StepId id, uint32_t callee) {
  const Function& function = CalleeOf(program_, id);
  CallSite site;
  site.function = callee;
  for (const uint32_t i : callees_->interfaces[callee].buffers) {
    StepId array = program_.operands(id)[1 + i];
    if (function.parameters()[i].use == Use::kRead) {
      site.buffers.push_back(ReadSlot(array));
      continue;
    }
    uint32_t result = 0;
    while (function.written(result) != i) ++result;
    array = flow_.parent(id) == kNoStep ? flow_.result(id, result) : arrays_[array];
    const BufferUse use = callees_->kernels[callee].buffers[site.buffers.size()];
    site.buffers.push_back(Slot(array, use.access, use.op));
  }
  for (uint32_t check = 0; check < function.checks().size(); ++check) {
    site.sites.push_back(Site(id, check));
  }
  if (kernel_.calls.empty() || kernel_.calls.back() != site)
    kernel_.calls.push_back(std::move(site));
  return static_cast<uint32_t>(kernel_.calls.size() - 1);
}

void Lowering::LowerCall(StepId id) {
  KernelBuilder& b = *builder_;
  const uint32_t callee = LowerCallee(id);
  const uint32_t call = AddCallSite(id, callee);
  marker_.SetFunction(callee);
  const ValueId guard = Operand(id, 0);
  const ValueId lanes = b.is_uniform(guard) ? running_ : Running(guard);

  const auto emit = [&] {
    marker_.Count(lanes);
    std::vector<ValueId> values = {b.Varying(lanes)};
    for (const uint32_t i : callees_->interfaces[callee].ports)
      values.push_back(Operand(id, 1 + i));
    for (uint32_t i = 0; i < values.size(); ++i) {
      b.Effect({.op = Op::kPass,
                .type = b.type(values[i]),
                .uniform = b.is_uniform(values[i]),
                .operands = {values[i], kNoValue, kNoValue, kNoValue},
                .imm = PortOf(call, i)});
    }
    b.Effect({.op = Op::kCall, .imm = call});
    values.clear();
    for (const Port& port : callees_->kernels[callee].results) {
      values.push_back(
          b.Effect({.op = Op::kResult, .type = port.type, .imm = PortOf(call, values.size())}));
    }
    return values;
  };
  const bool is_tested =
      guard == b.Literal(Type::kBool, 1) ||
      std::ranges::any_of(tested_masks_, [&](StepId mask) { return values_[mask] == guard; });
  const std::vector<ValueId> values =
      is_tested ? emit() : b.If(b.is_uniform(guard) ? guard : b.Any(lanes), emit);

  auto value = values.begin();
  for (uint32_t k = 0; value != values.end(); ++k) {
    const StepId result = flow_.result(id, k);
    if (result != kNoStep && !program_[result].is_array()) results_[ResultKey(id, k)] = *value++;
  }
}

}  // namespace tracejit::schedule
