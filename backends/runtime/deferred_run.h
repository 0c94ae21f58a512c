// One run of a plan that has been put off: see backends/runtime/backlog.h.

#ifndef BACKENDS_RUNTIME_DEFERRED_RUN_H_
#define BACKENDS_RUNTIME_DEFERRED_RUN_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/runtime/executor.h"
#include "backends/runtime/plan_cache.h"
#include "ir/base/buffer.h"
#include "ir/function/program.h"
#include "ir/schedule/capture.h"

namespace tracejit::runtime {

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

 private:
  class PromisedBuffer;

  const std::shared_ptr<const LoadedPlan> plan_;
  const Bindings bindings_;
  const uint32_t flags_;
  const bool plans_are_incidental_;
  std::vector<PromisedBuffer*> outputs_;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_DEFERRED_RUN_H_
