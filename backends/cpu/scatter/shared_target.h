// The target of a launch's combining scatters, while several workers write it.

#ifndef BACKENDS_CPU_SCATTER_SHARED_TARGET_H_
#define BACKENDS_CPU_SCATTER_SHARED_TARGET_H_

#include <cstddef>

#include "backends/cpu/kernel_call.h"
#include "backends/cpu/threads/thread_pool.h"

namespace tracejit::cpu {

// Making one takes all the memory that it needs, and touches no element. No method throws.
class SharedTarget {
 public:
  virtual ~SharedTarget() = default;

  virtual ScatterSink* SinkOf(int worker) = 0;

  // A worker calls these around each task, in this order. With several targets it ends the task for
  // all before it catches up with any.
  virtual void BeginTask(size_t /*task*/, int /*worker*/) {}
  virtual void EndTask(int /*worker*/) {}
  virtual void CatchUp() {}

  // While no task runs.
  virtual void EndRound(ThreadPool& /*pool*/) {}
  // After the last round. The elements are incomplete until then.
  virtual void Finish(ThreadPool& pool) = 0;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_SHARED_TARGET_H_
