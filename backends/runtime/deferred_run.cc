#include "backends/runtime/deferred_run.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <exception>
#include <numeric>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "backends/runtime/faults.h"
#include "ir/base/flags.h"
#include "ir/base/ref.h"
#include "ir/base/trace_state.h"
#include "ir/function/procedure.h"
#include "ir/registry/graph.h"

namespace tracejit::runtime {
namespace {

constexpr uint32_t kMostLanes = uint32_t{1} << 21;

bool IsSingleRun(const Iteration& iteration);

// NOLINTNEXTLINE(misc-no-recursion): as deep as the user has nested checkpoints.
bool IsNarrowAndFlat(const Bindings& bindings) {
  return std::ranges::max(bindings.widths) <= kMostLanes &&
         std::ranges::all_of(bindings.iterations,
                             [](const auto& each) { return IsSingleRun(*each); });
}

// Such as a piece of a sweep. It is planned when it runs.
// NOLINTNEXTLINE(misc-no-recursion)
bool IsSingleRun(const Iteration& iteration) {
  const Procedure& procedure = iteration.procedure;
  return iteration.trips.most == 1 && iteration.trips.progress.empty() &&
         procedure.body.functions.empty() && IsNarrowAndFlat(procedure.bindings) &&
         IsBounded(procedure.body);
}

// One plan serves all widths, and all procedures with the same operands.
float LanesOf(const Bindings& bindings) {
  const auto sum = [](const Bindings& each) {
    return std::accumulate(each.widths.begin(), each.widths.end(), 0.0F);
  };
  float lanes = sum(bindings);
  for (const auto& iteration : bindings.iterations) {
    const Procedure& procedure = iteration->procedure;
    lanes += sum(procedure.bindings) * static_cast<float>(procedure.body.size());
  }
  return lanes;
}

}  // namespace

void RunTimed(const LoadedPlan& plan, const Bindings& bindings, Executor& executor) {
  const auto start = std::chrono::steady_clock::now();
  executor.Run(plan, *plan.program, bindings);
  const std::chrono::duration<float, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  plan.last_run.store({elapsed.count(), LanesOf(bindings)}, std::memory_order_relaxed);
}

float ExpectedNanoseconds(const LoadedPlan& plan, const Bindings& bindings) {
  const RunTime last = plan.last_run.load(std::memory_order_relaxed);
  if (last.ns == 0) return 0;
  const float growth = std::max(LanesOf(bindings) / last.lanes, 1.0F);
  return last.ns * growth * std::sqrt(growth);  // As for a product of square matrices.
}

class DeferredRun::PromisedBuffer final : public Buffer {
 public:
  explicit PromisedBuffer(size_t size) : Buffer(size) {}

  void TakeOver(const Ref<Buffer>& output) {
    if (fault() == nullptr) set_fault(output->fault());
    // An input that was written in place. Holding that would make a chain as long as the run.
    const auto* promised = dynamic_cast<const PromisedBuffer*>(output.get());
    memory_ = promised != nullptr ? promised->memory_ : output;
    KeepPromise(memory_->data());
  }

 private:
  Ref<Buffer> memory_;
};

bool DeferredRun::IsPossible(const LoadedPlan& plan, const Bindings& bindings) {
  // The owner of a borrowed buffer may write to it as soon as the evaluation returns.
  return plan.program->backend == BackendId::kCpu && plan.is_bounded &&
         trace_state.run_observer == nullptr && !HasFlag(Flag::kLaunchBlocking) && !IsWatched() &&
         IsNarrowAndFlat(bindings) && std::ranges::none_of(bindings.buffers, &Buffer::is_borrowed);
}

DeferredRun::DeferredRun(std::shared_ptr<const LoadedPlan> plan, Bindings bindings,
                         std::vector<schedule::Output>& outputs)
    : plan_(std::move(plan)),
      bindings_(std::move(bindings)),
      flags_(trace_state.flags),
      plans_are_incidental_(trace_state.plans_are_incidental) {
  outputs_.reserve(plan_->plan.outputs.size());
  outputs.clear();
  for (const schedule::StoredStep& output : plan_->plan.outputs) {
    const Step& step = (*plan_->program)[output.step];
    Ref<PromisedBuffer> buffer =
        MakeRef<PromisedBuffer>(ElementCount(step, bindings_) * SizeOf(step.type));
    outputs_.push_back(buffer.get());
    outputs.push_back({output.step, std::move(buffer)});
  }
  const Graph lock;  // Under which a capture counts owners.
  for (const Buffer* input : bindings_.buffers) {
    if (!input->is_pinned()) pinned_bytes_ += input->size();
    input->Pin();
  }
  std::ranges::for_each(outputs_, &Buffer::Pin);
}

DeferredRun::~DeferredRun() {
  std::ranges::for_each(bindings_.buffers, &Buffer::Unpin);
  std::ranges::for_each(outputs_, &Buffer::Unpin);
}

void DeferredRun::Run(Executor& executor) {
  const TraceState own = {.flags = flags_, .plans_are_incidental = plans_are_incidental_};
  const absl::Cleanup restore = [&executor, saved = std::exchange(trace_state, own)] {
    trace_state = saved;
    executor.outputs().clear();
  };
  try {
    RunTimed(*plan_, bindings_, executor);
  } catch (const std::exception&) {
    // The graph has let go of the steps that the executor has saved.
    for (const Step& step : plan_->program->steps) {
      if (!executor.outputs().empty() && (step.flags & Step::kDonated) != 0)
        MarkLost(*bindings_.buffers[step.index]);
    }
    throw;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i]->TakeOver(executor.outputs()[i].buffer);
}

bool DeferredRun::IsWanted() const {
  return std::ranges::any_of(outputs_, [](const Buffer* each) { return each->use_count() > 1; });
}

}  // namespace tracejit::runtime
