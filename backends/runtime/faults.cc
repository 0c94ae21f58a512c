#include "backends/runtime/faults.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "backends/runtime/host.h"
#include "ir/base/error.h"
#include "ir/function/function.h"
#include "ir/trace/range_check.h"

namespace tracejit::runtime {
namespace {

using Message = std::shared_ptr<const std::string>;

// Made in advance, since it is needed when memory has run out.
const Message* const kLost = new Message(std::make_shared<const std::string>(
    "tracejit: this array depends on a write that was under way when an evaluation failed or was "
    "interrupted, or when another thread forked, so its contents are lost. Compute it again."));

std::string Describe(const Program& program, absl::Span<const Bits> constants, const Fault& fault) {
  const Step& step = program[fault.site.step];
  const auto index = static_cast<uint32_t>(fault.report);
  if (step.op == Op::kCall) {
    const auto [access, location] = CalleeOf(program, fault.site.step).checks()[fault.site.check];
    return trace::DescribeFault(access, index, static_cast<uint32_t>(fault.report >> 32), location);
  }
  const Bits size = constants[program[program.operands(fault.site.step)[1]].index];
  return trace::DescribeFault(static_cast<Access>(step.mode), index, static_cast<uint32_t>(size),
                              constants[step.index]);
}

// Gives each step's message. `input` gives that of a buffer, by its place in the bindings.
std::vector<Message> Propagate(const Program& program, absl::Span<const Bits> constants,
                               absl::Span<const Fault> faults,
                               absl::FunctionRef<Message(uint32_t)> input) {
  std::vector<Message> messages(program.size());
  for (const Fault& fault : faults) {
    messages[fault.site.step] =
        fault.message != nullptr
            ? fault.message
            : std::make_shared<const std::string>(Describe(program, constants, fault));
  }

  bool changed = true;
  const auto inherit = [&](StepId id, StepId source) {
    if (messages[id] != nullptr || messages[source] == nullptr) return;
    messages[id] = messages[source];
    changed |= id < source;
  };
  while (std::exchange(changed, false)) {
    for (StepId id = 0; id < program.size(); ++id) {
      const Step& step = program[id];
      if (step.op == Op::kData) messages[id] = input(step.index);
      if (step.op == Op::kLoop) {
        // The loop's own step stands for its trip count.
        const LoopView loop(program, id);
        inherit(id, loop.entry());
        inherit(id, loop.condition());
        for (uint32_t i = 0; i < loop.states(); ++i) {
          inherit(loop.parameter(i), loop.initial(i));
          inherit(loop.parameter(i), loop.next(i));
        }
        continue;
      }
      if (step.op == Op::kCall) {
        inherit(id, program.operands(id)[0]);
        continue;
      }
      for (const StepId operand : program.operands(id)) {
        inherit(id, operand);
        if (program[operand].op == Op::kCall) {
          for (const uint32_t i : CalleeOf(program, operand).needs(step.index)) {
            inherit(id, program.operands(operand)[1 + i]);
          }
        }
        if (program[operand].op == Op::kLoop) {
          inherit(id, LoopView(program, operand).parameter(step.index));
        }
      }
    }
  }
  return messages;
}

// An evaluation whose outputs are yet to be marked.
struct PendingEvaluation {
  Program program;
  std::vector<Bits> constants;
  std::vector<PendingChecks> checks;
  std::vector<std::shared_ptr<const LateFault>> inputs;  // Null if the buffer is not in doubt.
  std::vector<std::pair<StepId, std::shared_ptr<LateFault>>> outputs;
};

// Evaluations are resolved in the order in which they began, so their inputs are known by then.
class PendingQueue {
 public:
  static PendingQueue& Get() {
    static auto* queue = new PendingQueue;
    return *queue;
  }

  // Gives the length of the queue.
  size_t Push(std::shared_ptr<const PendingEvaluation> entry) {
    const std::lock_guard lock(mutex_);
    pending_.push_back(std::move(entry));
    return pending_.size();
  }

  // Gives false if there is none, or if it is not ready and `wait` is false.
  bool ResolveOldest(bool wait) {
    std::unique_lock lock(mutex_);
    if (pending_.empty()) return false;
    const std::shared_ptr<const PendingEvaluation> oldest = pending_.front();
    lock.unlock();
    std::vector<Fault> faults;
    for (const PendingChecks& checks : oldest->checks) {
      if (!wait && !checks.faults->IsReady()) return false;
      CollectFaults(checks.sites, checks.faults->Wait(), faults);
    }
    lock.lock();
    if (pending_.empty() || pending_.front() != oldest) return true;
    Resolve(*oldest, faults);
    pending_.pop_front();
    return true;
  }

 private:
  static void Resolve(const PendingEvaluation& entry, absl::Span<const Fault> faults) {
    const auto message_of = [](const std::shared_ptr<const LateFault>& input) {
      return input != nullptr ? input->message : nullptr;
    };
    if (!faults.empty() || std::ranges::any_of(entry.inputs, [&](const auto& input) {
          return message_of(input) != nullptr;
        })) {
      const std::vector<Message> messages =
          Propagate(entry.program, entry.constants, faults,
                    [&](uint32_t index) { return message_of(entry.inputs[index]); });
      for (const auto& [step, output] : entry.outputs) output->message = messages[step];
    }
    for (const auto& [step, output] : entry.outputs) output->is_known = true;
  }

  std::mutex mutex_;
  std::deque<std::shared_ptr<const PendingEvaluation>> pending_;
};

constexpr size_t kMostPendingEvaluations = 256;

// Spares programs that only use the host from looking for late faults.
std::atomic<bool> has_deferred = false;

// Null if the buffer is known to have none.
std::shared_ptr<const LateFault> LateFaultOf(const Buffer& buffer) {
  if (!has_deferred.load(std::memory_order_relaxed)) return nullptr;
  const auto* async = dynamic_cast<const AsyncBuffer*>(&buffer);
  if (async == nullptr || async->late_fault == nullptr) return nullptr;
  const LateFault& late = *async->late_fault;
  return late.is_known && late.message == nullptr ? nullptr : async->late_fault;
}

}  // namespace

void SpreadFaults(const Program& program, const Bindings& bindings, absl::Span<const Fault> faults,
                  absl::Span<schedule::Output> outputs) {
  const std::vector<Message> messages =
      Propagate(program, bindings.constants, faults,
                [&](uint32_t index) { return bindings.buffers[index]->fault(); });
  for (const schedule::Output& output : outputs) {
    if (output.buffer->fault() == nullptr) output.buffer->set_fault(messages[output.step]);
  }
}

void DeferFaults(const Program& program, const Bindings& bindings,
                 std::vector<PendingChecks> checks, absl::Span<const schedule::Output> outputs) {
  const auto is_in_doubt = [](const Buffer* buffer) { return LateFaultOf(*buffer) != nullptr; };
  if (checks.empty() && std::ranges::none_of(bindings.buffers, is_in_doubt)) return;
  has_deferred = true;
  const auto entry =
      std::make_shared<PendingEvaluation>(program, bindings.constants, std::move(checks));
  for (const Buffer* buffer : bindings.buffers) entry->inputs.push_back(LateFaultOf(*buffer));
  for (const schedule::Output& output : outputs) {
    // A borrowed buffer is never written, so its contents are as good as they were.
    auto* buffer = dynamic_cast<AsyncBuffer*>(output.buffer.get());
    if (buffer == nullptr) continue;
    buffer->late_fault = std::make_shared<LateFault>();
    entry->outputs.emplace_back(output.step, buffer->late_fault);
  }
  bool wait = PendingQueue::Get().Push(entry) > kMostPendingEvaluations;
  while (PendingQueue::Get().ResolveOldest(wait)) wait = false;
}

void MarkLost(Buffer& buffer) { buffer.set_fault(*kLost); }

void MarkTargetsLost(const Kernel& kernel, const Launch& launch) {
  for (size_t slot = 0; slot < launch.buffers.size(); ++slot) {
    using enum BufferUse::Access;
    const BufferUse::Access access = kernel.buffers[slot].access;
    if (access == kCombine || access == kUpdate) MarkLost(*launch.buffers[slot]);
  }
}

Message FaultOf(const Buffer& buffer) {
  if (buffer.fault() != nullptr) return buffer.fault();
  const std::shared_ptr<const LateFault> late = LateFaultOf(buffer);
  if (late == nullptr) return nullptr;
  if (!late->is_known) {
    const BlockingSection blocking;
    while (!late->is_known) PendingQueue::Get().ResolveOldest(/*wait=*/true);
  }
  return late->message;
}

void CheckReadable(const Buffer& buffer) {
  if (const Message message = FaultOf(buffer)) {
    Fail(message == *kLost ? ErrorKind::kRuntime : ErrorKind::kIndex, *message);
  }
}

}  // namespace tracejit::runtime
