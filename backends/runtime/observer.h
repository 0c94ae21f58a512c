// Lets a thread watch its own evaluations and reads.

#ifndef BACKENDS_RUNTIME_OBSERVER_H_
#define BACKENDS_RUNTIME_OBSERVER_H_

#include <memory>
#include <utility>

#include "backends/runtime/plan_cache.h"
#include "ir/registry/var.h"
#include "ir/schedule/capture.h"
#include "ir/schedule/program.h"

namespace tracejit::runtime {

struct PlanRun {
  const schedule::Program& program;
  const schedule::Bindings& bindings;
  const std::shared_ptr<const LoadedPlan>& plan;
  const schedule::Capture* capture;  // Null in a replay, which has no graph.
};

// Observes for its lifetime. Observers end in reverse order, on their own thread.
class Observer {
 public:
  Observer() : outer_(std::exchange(current_, this)) {}
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() { current_ = outer_; }

  // A plan is about to run. The host's lock may have been released.
  static void NotifyRun(const PlanRun& run) {
    for (Observer* each = current_; each != nullptr; each = each->outer_) each->OnRun(run);
  }
  // The contents of an evaluated array are leaving the graph.
  static void NotifyRead(const Var& var) {
    for (Observer* each = current_; each != nullptr; each = each->outer_) each->OnRead(var);
  }

 private:
  virtual void OnRun(const PlanRun& run) = 0;
  virtual void OnRead(const Var& var) = 0;

  static inline thread_local constinit Observer* current_ = nullptr;

  Observer* outer_;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_OBSERVER_H_
