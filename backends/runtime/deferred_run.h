// One run of a plan that has been put off: see backends/runtime/backlog.h.

#ifndef BACKENDS_RUNTIME_DEFERRED_RUN_H_
#define BACKENDS_RUNTIME_DEFERRED_RUN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/runtime/executor.h"
#include "backends/runtime/plan_cache.h"
#include "ir/base/buffer.h"
#include "ir/function/program.h"
#include "ir/schedule/capture.h"

namespace tracejit::runtime {

// Executor::Run, which also notes its time for ExpectedNanoseconds.
void RunTimed(const LoadedPlan& plan, const Bindings& bindings, Executor& executor);
// Rather too many than too few, or 0 if the plan has not been timed.
float ExpectedNanoseconds(const LoadedPlan& plan, const Bindings& bindings);

class DeferredRun {
 public:
  // Whether nobody could tell when, or on which thread, it runs. It then also ends soon, and needs
  // little memory.
  static bool IsPossible(const LoadedPlan& plan, const Bindings& bindings);

  // Sets `outputs` to promised buffers.
  DeferredRun(std::shared_ptr<const LoadedPlan> plan, Bindings bindings,
              std::vector<schedule::Output>& outputs);
  DeferredRun(const DeferredRun&) = delete;
  DeferredRun& operator=(const DeferredRun&) = delete;
  ~DeferredRun();

  // Keeps the promises, once those of its inputs are kept. If it throws, it may be called again.
  void Run(Executor& executor);
  // Whether anything else refers to one of its outputs.
  bool IsWanted() const;
  // Of the inputs that it was the first to pin, which may now outlive their arrays.
  size_t pinned_bytes() const { return pinned_bytes_; }

 private:
  class PromisedBuffer;

  const std::shared_ptr<const LoadedPlan> plan_;
  const Bindings bindings_;
  const uint32_t flags_;
  const bool plans_are_incidental_;
  std::vector<PromisedBuffer*> outputs_;
  size_t pinned_bytes_ = 0;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_DEFERRED_RUN_H_
