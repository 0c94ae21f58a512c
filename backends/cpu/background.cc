#include "backends/cpu/background.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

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
  std::atomic<int> threads = 0;  // Changed under the lock.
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
    if (queue.jobs.empty()) {
      --queue.threads;
      return nullptr;
    }
    const std::function<void()> job = std::move(queue.jobs.front());
    queue.jobs.pop_front();
    lock.unlock();
    job();
  }
}

// The caller holds a lock that keeps the thread from ending.
bool StartThread(void* (*run)(void*), void* argument, pthread_t& thread) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const bool started = pthread_create(&thread, &attributes, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  if (!started) return false;
  pthread_setname_np(thread, "tracejit-llvm");
  UndoOpenMpBinding(thread);
  return true;
}

struct SharedWork {
  static void* Run(void* argument) {
    SharedWork& work = *static_cast<SharedWork*>(argument);
    std::unique_lock lock(work.mutex);
    while (work.next < work.count && !work.failure) {
      const size_t number = work.next++;
      lock.unlock();
      try {
        work.body(number);
        lock.lock();
      } catch (const std::exception&) {
        lock.lock();
        work.failure = std::current_exception();
      }
    }
    return nullptr;
  }

  size_t count;
  absl::FunctionRef<void(size_t)> body;
  std::mutex mutex;
  size_t next = 0;
  std::exception_ptr failure;
};

}  // namespace

bool RunInBackground(std::function<void()> job, int most_threads) noexcept try {
  Queue& queue = CurrentQueue();
  const std::lock_guard lock(queue.mutex);
  if (pthread_t thread = {}; queue.threads < most_threads && StartThread(Drain, &queue, thread)) {
    pthread_detach(thread);
    ++queue.threads;
  }
  if (queue.threads > 0) queue.jobs.push_back(std::move(job));
  return queue.threads > 0;
} catch (const std::bad_alloc&) {
  return false;
}

int BackgroundThreads() { return CurrentQueue().threads.load(std::memory_order_relaxed); }

void RunTogether(size_t count, int most_threads, absl::FunctionRef<void(size_t)> body) {
  SharedWork work = {.count = count, .body = body};
  std::vector<pthread_t> threads;
  threads.reserve(count);
  {
    const std::lock_guard lock(work.mutex);
    pthread_t thread = {};
    while (threads.size() + 1 < std::min<size_t>(count, most_threads) &&
           StartThread(SharedWork::Run, &work, thread)) {
      threads.push_back(thread);
    }
  }
  SharedWork::Run(&work);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  if (work.failure) std::rethrow_exception(work.failure);
}

}  // namespace tracejit::cpu
