// Lets a thread watch its own evaluations and reads.

#ifndef BACKENDS_RUNTIME_OBSERVER_H_
#define BACKENDS_RUNTIME_OBSERVER_H_

#include <memory>
#include <utility>

#include "backends/runtime/plan_cache.h"
#include "ir/base/trace_state.h"
#include "ir/function/program.h"
#include "ir/registry/var.h"
#include "ir/schedule/capture.h"

namespace tracejit::runtime {

struct PlanRun {
  const Program& program;
  const Bindings& bindings;
  const std::shared_ptr<const LoadedPlan>& plan;
  const schedule::Capture* capture;  // Null in a replay, which has no graph.
};

// Observes for its lifetime. Observers end in reverse order, on their own thread.
class Observer {
 public:
  Observer() : outer_(std::exchange(trace_state.run_observer, this)) {}
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() { trace_state.run_observer = outer_; }

  // A plan is about to run. The host's lock may have been released.
  static void NotifyRun(const PlanRun& run) {
    for (Observer* each = trace_state.run_observer; each != nullptr; each = each->outer_)
      each->OnRun(run);
  }
  // The contents of an evaluated array are leaving the graph.
  static void NotifyRead(const Var& var) {
    for (Observer* each = trace_state.run_observer; each != nullptr; each = each->outer_)
      each->OnRead(var);
  }

 private:
  virtual void OnRun(const PlanRun& run) = 0;
  virtual void OnRead(const Var& var) = 0;

  Observer* outer_;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_OBSERVER_H_
