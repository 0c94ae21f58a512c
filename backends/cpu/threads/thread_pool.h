// A parallel-for with a dispatch latency of about a microsecond.

#ifndef BACKENDS_CPU_THREADS_THREAD_POOL_H_
#define BACKENDS_CPU_THREADS_THREAD_POOL_H_

#include <atomic>
#include <cstddef>

#include "absl/functional/function_ref.h"

namespace tracejit::cpu {

// Every method may be called from any thread at any time, in a forked child too. Threads start
// when they are first needed; if the system refuses one, the others do its share.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  using Body = absl::FunctionRef<void(size_t block, int worker)>;

  // The cores that the process may use, by its affinity mask and its control group's quota.
  static int DefaultThreadCount();

  explicit ThreadPool(int thread_count = DefaultThreadCount());
  // Joins the threads. A pool that is never destroyed does not hold up the process's exit.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // The caller included.
  int thread_count() const { return thread_count_.load(std::memory_order_relaxed); }
  // Clamps `count` to [1, kMaxThreads]. It waits for no loop, and affects later ones only.
  void Resize(int count);

  // Calls `body` once for each block below `blocks`, with the default floating-point environment,
  // and returns when all calls have.
  //
  // `worker` is below `max_workers`, so state that is sized by it survives a concurrent Resize.
  // Calls with the same `worker` never overlap. The caller is worker 0, and any worker may get no
  // block at all, so a block may wait only for one that has begun. Each worker starts on a
  // contiguous share and then helps with the others', from their ends. When `max_workers` is 1, the
  // caller goes in ascending order.
  //
  // Loops that run at the same time share the pool's threads evenly, as far as they can use them. A
  // thread moves from one loop to another between two blocks.
  //
  // Once `body` throws, blocks that have not begun are skipped, and the exception is rethrown here.
  void ParallelFor(size_t blocks, int max_workers, Body body);

  // Has a thread of the pool call `task` soon, which may run loops like any caller. It replaces a
  // task that has not begun. If no thread is to be had, it is never called.
  using Task = void (*)();
  void StartTask(Task task);
  // Works in the loops of a task, in place of the thread that runs it, until `is_done`. Whoever
  // makes that true, by a sequentially consistent write, calls WakeTaskHelper.
  void HelpTask(absl::FunctionRef<bool()> is_done);
  void WakeTaskHelper();
  // Of thread_count(), those that a loop of this thread could have now.
  int FreeThreads() const;

 private:
  class WorkerSet;

  // The threads of this process, or null if there is no memory for them.
  WorkerSet* GetWorkers();
  void RunLoop(size_t blocks, int max_workers, Body body);

  std::atomic<int> thread_count_;
  std::atomic<WorkerSet*> worker_set_ = nullptr;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_THREADS_THREAD_POOL_H_
