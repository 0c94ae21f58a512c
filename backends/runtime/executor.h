// Runs plans.

#ifndef BACKENDS_RUNTIME_EXECUTOR_H_
#define BACKENDS_RUNTIME_EXECUTOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "backends/backend.h"
#include "backends/runtime/faults.h"
#include "backends/runtime/history.h"
#include "backends/runtime/plan_cache.h"
#include "ir/base/log.h"
#include "ir/function/program.h"
#include "ir/schedule/capture.h"

namespace tracejit::runtime {

// Whether each launch of this thread is to be timed and described.
bool IsWatched();

// Of the buffer that holds a step.
inline uint64_t ElementCount(const Step& step, const Bindings& bindings) {
  return uint64_t{bindings.widths[step.width_class]} * std::max(step.length, 1U);
}

// An object can be used again, which saves its allocations.
class Executor {
 public:
  // Leaves the plan's results in outputs(). If it throws, outputs() has what must be kept so that
  // nothing is lost: nothing at all, unless a donated input has been overwritten.
  void Run(const LoadedPlan& loaded, const Program& program, const Bindings& bindings);

  std::vector<schedule::Output>& outputs() { return outputs_; }
  // To be logged once that can do no harm.
  std::vector<std::pair<LogLevel, std::string>>& messages() { return messages_; }

 private:
  // What a storage holds after a failure.
  struct Contents {
    StepId step = kNoStep;
    bool is_torn = false;
  };

  void Allocate(schedule::StorageId storage);
  void Release(const schedule::PlannedLaunch& launch);
  void RunLaunch(size_t index);
  void RunIterate(const schedule::PlannedLaunch& launch);
  // Null unless that launch is a matrix product.
  const Routine* ProductOf(size_t index) const;
  // How many launches from `first` on can run as one.
  size_t CountLikeProducts(size_t first) const;
  void RunProducts(size_t first, size_t count);
  // `probe` is for a kernel with marks.
  LaunchReport RunKernelOrRoutine(size_t index, Probe* probe);
  LaunchReport RunKernel(const schedule::PlannedLaunch& launch, LoadedKernel& kernel, Probe* probe);
  // All that is known of a launch before it runs.
  HistoryEntry EntryFor(size_t index) const;
  void Describe(const HistoryEntry& entry);
  void Salvage(size_t finished, bool has_written);
  void MarkFaults();

  const LoadedPlan* loaded_ = nullptr;
  const Program* program_ = nullptr;
  const Bindings* bindings_ = nullptr;
  Backend* backend_ = nullptr;
  bool is_async_ = false;
  bool has_written_ = false;  // The current launch has run its kernel.

  std::vector<Buffer*> storages_;
  std::vector<Ref<Buffer>> owned_;
  std::vector<Buffer*> buffers_;
  std::vector<Bits> arguments_;
  std::vector<BufferSetup> setups_;
  std::vector<uint64_t> sites_;
  std::vector<Fault> faults_;
  std::vector<Contents> salvage_;
  std::vector<PendingChecks> pending_;
  std::vector<schedule::Output> outputs_;
  std::vector<std::pair<LogLevel, std::string>> messages_;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_EXECUTOR_H_
