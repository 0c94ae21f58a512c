#include "backends/cpu/background.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "backends/cpu/threads/affinity.h"
#include "backends/llvm/fork_guard.h"

namespace tracejit::cpu {
namespace {

// LLVM recurses, and the default depends on the process's limits.
constexpr size_t kStackBytes = size_t{8} << 20;

struct Queue {
  const uint32_t generation = codegen::ForkGuard::generation();
  std::mutex mutex;
  std::deque<std::function<void()>> jobs;
  bool has_thread = false;
};

// A forked child abandons its parent's queue, whose lock may be held.
Queue& CurrentQueue() {
  static constinit std::atomic<Queue*> current = nullptr;
  Queue* queue = current.load();
  if (queue != nullptr && queue->generation == codegen::ForkGuard::generation()) return *queue;
  auto fresh = std::make_unique<Queue>();
  return current.compare_exchange_strong(queue, fresh.get()) ? *fresh.release() : *queue;
}

void* Drain(void* argument) {
  Queue& queue = *static_cast<Queue*>(argument);
  for (;;) {
    std::unique_lock lock(queue.mutex);
    queue.has_thread = !queue.jobs.empty();
    if (!queue.has_thread) return nullptr;
    const std::function<void()> job = std::move(queue.jobs.front());
    queue.jobs.pop_front();
    lock.unlock();
    job();
  }
}

bool StartThread(Queue& queue) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread = {};
  const bool started = pthread_create(&thread, &attributes, Drain, &queue) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  // It cannot have ended: the caller holds the lock of the queue.
  if (started) UndoOpenMpBinding(thread);
  return started;
}

}  // namespace

bool RunInBackground(std::function<void()> job) noexcept try {
  Queue& queue = CurrentQueue();
  const std::lock_guard lock(queue.mutex);
  if (!queue.has_thread) queue.has_thread = StartThread(queue);
  if (queue.has_thread) queue.jobs.push_back(std::move(job));
  return queue.has_thread;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace tracejit::cpu
