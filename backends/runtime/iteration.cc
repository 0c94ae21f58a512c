#include "backends/runtime/iteration.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "backends/batch.h"
#include "backends/registry.h"
#include "backends/runtime/faults.h"
#include "backends/runtime/host.h"
#include "backends/runtime/plan_cache.h"
#include "backends/runtime/progress.h"
#include "ir/base/error.h"

namespace tracejit::runtime {
namespace {

// The steps that the `wanted` states depend on, in any number of iterations.
std::vector<uint8_t> NeededSteps(const Procedure& procedure, const std::vector<bool>& wanted) {
  std::vector<uint8_t> needed(procedure.body.size());
  std::vector<StepId> work;
  work.reserve(needed.size());
  const auto need = [&](StepId id) {
    if (std::exchange(needed[id], 1) == 0) work.push_back(id);
  };
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) need(procedure.results[i]);
  }
  while (!work.empty()) {
    const StepId id = work.back();
    work.pop_back();
    std::ranges::for_each(procedure.body.operands(id), need);
    // The states are the first steps.
    if (id < wanted.size()) need(procedure.results[id]);
  }
  return needed;
}

class Runner {
 public:
  Runner(const Iteration& iteration, std::vector<Ref<Buffer>> operands, std::vector<bool> wanted,
         Executor& executor)
      : iteration_(iteration),
        procedure_(iteration.procedure),
        program_(procedure_.body),
        bindings_(procedure_.bindings),
        backend_(GetBackend(program_.backend)),
        executor_(executor),
        parameters_(std::move(operands)),
        is_carried_(std::move(wanted)),
        count_(iteration.trips.most) {
    if (iteration.has_count) {
      count_ = std::min(count_, Read<uint32_t>(*parameters_.back()));
      parameters_.pop_back();
    }
    parameters_.insert(parameters_.begin() + (iteration.states() - iteration.blank),
                       iteration.blank, nullptr);
    Prepare();
  }

  void Run() {
    const Trips& trips = iteration_.trips;
    Progress progress(trips.progress, trips.condition ? 0 : count_);
    if (count_ > 1) WatchInterrupts();
    for (uint32_t i = 0; i < count_ && MayGoOn(); ++i) {
      if (i > 0 && InterruptFlag().exchange(0, std::memory_order_relaxed) != 0) {
        Fail(ErrorKind::kInterrupt, "tracejit: a scan was interrupted.");
      }
      RunOnce(trips.is_reversed ? count_ - 1 - i : i);
      progress.Advance();
    }
    progress.Finish();
  }

  Ref<Buffer> Take(uint32_t state) {
    Ref<Buffer>& buffer = parameters_[state];
    if (buffer == nullptr) buffer = Allocate(state);
    MakePrivate(state);
    if (buffer->fault() == nullptr) buffer->set_fault(control_fault_);
    return std::move(buffer);
  }

 private:
  void Prepare() {
    if (const auto condition = iteration_.trips.condition) is_carried_[*condition] = true;
    const std::vector<uint8_t> needed = NeededSteps(procedure_, is_carried_);
    for (uint32_t i = 0; i < iteration_.states(); ++i) {
      is_carried_[i] = is_carried_[i] || needed[i];
      if (needed[i] && parameters_[i] == nullptr) parameters_[i] = Allocate(i);
      Step& result = program_.steps[procedure_.results[i]];
      if (is_carried_[i] && result.op != Op::kData) result.flags |= Step::kStored;
    }
    for (StepId id = 0; id < program_.size(); ++id) {
      const Step& step = program_[id];
      if (!needed[id] || !Has(step.op, kWritesArray) || step.home != kNoStep) continue;
      const StepId target = program_.operands(id)[0];
      if (target < iteration_.states() && std::ranges::count(procedure_.results, target) == 0) {
        program_.steps[target].flags |= Step::kDonated;
      }
    }
    plan_ = GetPlan(program_, bindings_, [&] { return procedure_.trace_order; });
    const auto& outputs = plan_->plan.outputs;
    for (const StepId result : procedure_.results) {
      positions_.push_back(
          std::ranges::lower_bound(outputs, result, {}, &schedule::StoredStep::step) -
          outputs.begin());
    }
    for (const schedule::PlannedLaunch& launch : plan_->plan.launches) {
      for (const schedule::StorageId storage : launch.overwritten) {
        const StepId id = plan_->plan.storages[storage];
        if (id < iteration_.states()) overwritten_.push_back(id);
      }
    }
    bindings_.buffers.resize(parameters_.size());
    next_.resize(iteration_.states());
  }

  Ref<Buffer> Allocate(uint32_t state) const {
    return backend_.Allocate(program_[state].type, bindings_.widths[program_[state].width_class]);
  }

  void MakePrivate(uint32_t state) {
    Ref<Buffer>& buffer = parameters_[state];
    if (buffer->use_count() == 1 && !buffer->is_borrowed()) return;
    Ref<Buffer> copy = Allocate(state);
    backend_.Initialize({copy.get(), buffer.get(), program_[state].type, 0});
    copy->set_fault(FaultOf(*buffer));
    buffer = std::move(copy);
  }

  template <typename T>
  T Read(const Buffer& buffer) {
    if (control_fault_ == nullptr) control_fault_ = FaultOf(buffer);
    T value = {};
    backend_.Download(&value, buffer, 0, sizeof(value));
    return value;
  }

  bool MayGoOn() {
    const auto condition = iteration_.trips.condition;
    // A condition that is wrong might never end.
    return !condition ||
           (Read<uint8_t>(*parameters_[*condition]) != 0 && control_fault_ == nullptr);
  }

  void RunOnce(uint32_t number) {
    if (procedure_.number != kNoStep)
      bindings_.constants[program_[procedure_.number].index] = number;
    for (const uint32_t state : overwritten_) MakePrivate(state);
    for (size_t i = 0; i < parameters_.size(); ++i) {
      // The executor looks at every parameter, whether the plan reads it or not.
      if (parameters_[i] == nullptr) parameters_[i] = backend_.Allocate(program_[i].type, 0);
      bindings_.buffers[i] = parameters_[i].get();
    }
    executor_.Run(*plan_, program_, bindings_);
    for (size_t i = 0; i < next_.size(); ++i) {
      if (!is_carried_[i]) continue;
      const Step& result = program_[procedure_.results[i]];
      next_[i] = result.op == Op::kData ? parameters_[result.index]
                                        : executor_.outputs()[positions_[i]].buffer;
    }
    executor_.outputs().clear();
    for (size_t i = 0; i < next_.size(); ++i) {
      if (is_carried_[i]) parameters_[i] = std::exchange(next_[i], nullptr);
    }
  }

  const Iteration& iteration_;
  const Procedure& procedure_;
  Program program_;
  Bindings bindings_;
  Backend& backend_;
  Executor& executor_;
  std::vector<Ref<Buffer>> parameters_;
  std::vector<bool> is_carried_;
  uint32_t count_;

  std::shared_ptr<const LoadedPlan> plan_;
  std::vector<size_t> positions_;      // Of each state's next value among the plan's outputs.
  std::vector<uint32_t> overwritten_;  // The states that it writes in place.
  std::vector<Ref<Buffer>> next_;
  std::shared_ptr<const std::string> control_fault_;  // Of the count or of the condition.
};

}  // namespace

std::vector<Ref<Buffer>> RunIteration(const Iteration& iteration, std::vector<Ref<Buffer>> operands,
                                      const std::vector<bool>& wanted, Executor& executor) {
  Runner runner(iteration, std::move(operands), wanted, executor);
  RunAsBatch(GetBackend(iteration.procedure.body.backend), [&] { runner.Run(); });
  std::vector<Ref<Buffer>> results(wanted.size());
  for (uint32_t i = 0; i < results.size(); ++i) {
    if (wanted[i]) results[i] = runner.Take(i);
  }
  return results;
}

}  // namespace tracejit::runtime
