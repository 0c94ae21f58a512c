// The pool holds no lock that a fork could leave taken: a child abandons its parent's workers.

#include "backends/cpu/threads/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <utility>

#include "backends/cpu/threads/affinity.h"
#include "backends/cpu/threads/core_count.h"
#include "backends/cpu/threads/float_environment.h"

namespace tracejit::cpu {
namespace {

// About what it costs to sleep and be woken. Spinning for longer would take a core from the host
// program's own threads.
constexpr std::chrono::microseconds kSpinTime(50);

std::atomic<uint32_t> fork_count = 0;

// Lets one thread wait for a condition that others make true, by sequentially consistent writes.
class Waiter {
 public:
  template <typename Condition>
  void WaitUntil(Condition condition) {
    while (!SpinUntil(condition)) {
      asleep_.store(1);
      if (!condition()) Futex(FUTEX_WAIT_PRIVATE);
      asleep_.store(0);
    }
  }

  void Wake() {
    if (asleep_.load() != 0 && asleep_.exchange(0) != 0) Futex(FUTEX_WAKE_PRIVATE);
  }

 private:
  template <typename Condition>
  static bool SpinUntil(Condition condition) {
    if (condition()) return true;
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int i = 0; i < 16; ++i) {
        _mm_pause();
        if (condition()) return true;
      }
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  void Futex(int operation) { syscall(SYS_futex, &asleep_, operation, 1, nullptr, nullptr, 0); }

  std::atomic<uint32_t> asleep_ = 0;
};

// Who may join the current loop. It is one word, so that a worker checks it and enters in one step.
struct alignas(8) LoopState {
  uint32_t loop = 0;     // Counts the loops.
  uint16_t workers = 0;  // Workers below this may enter; none once the blocks have run out.
  uint16_t inside = 0;   // The workers that have entered and not left, the caller aside.
};

}  // namespace

class ThreadPool::WorkerSet {
 public:
  ~WorkerSet() {
    stopping_.store(true);
    for (int i = 1; i < size_; ++i) {
      threads_[i]->waiter.Wake();
      pthread_join(threads_[i]->thread, nullptr);
      delete threads_[i];
    }
  }

  bool is_inherited() const { return fork_count_ != fork_count.load(std::memory_order_relaxed); }

  // Returns false, having done nothing, if there is nobody to help.
  bool TryRun(size_t blocks, int workers, Body body) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    while (size_ < workers && StartWorker()) {
    }
    workers_ = std::min(workers, size_);
    const bool helped = workers_ > 1;
    if (helped) Run(blocks, body);
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return helped;
  }

 private:
  struct alignas(64) Worker {
    WorkerSet* set = nullptr;
    int index = 0;
    pthread_t thread = {};
    Waiter waiter;
    // What is left of its share of the blocks.
    alignas(64) std::atomic<size_t> next = 0;
    size_t end = 0;
  };

  bool StartWorker() {
    auto* worker = new (std::nothrow) Worker{.set = this, .index = size_};
    if (worker == nullptr) return false;
    // The thread inherits this mask, which leaves signals such as Ctrl-C to the host's threads.
    sigset_t blocked;
    sigset_t saved;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    const bool started = pthread_create(&worker->thread, nullptr, &Start, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &saved, nullptr);
    if (started) {
      UndoOpenMpBinding(worker->thread);
      threads_[size_++] = worker;
    } else {
      delete worker;
    }
    return started;
  }

  static void* Start(void* argument) {
    auto* worker = static_cast<Worker*>(argument);
    pthread_setname_np(pthread_self(), "tracejit");
    const DefaultFloatEnvironment environment;
    worker->set->Serve(*worker);
    return nullptr;
  }

  void Serve(Worker& worker) {
    uint32_t served = 0;
    LoopState state;
    const auto is_called = [&] {
      state = state_.load();
      return (state.loop != served && worker.index < state.workers) || stopping_.load();
    };
    while (true) {
      worker.waiter.WaitUntil(is_called);
      if (stopping_.load()) return;
      LoopState entered = state;
      ++entered.inside;
      if (!state_.compare_exchange_weak(state, entered)) continue;
      served = state.loop;
      Work(worker.index);
      if (UpdateState([](LoopState& left) { --left.inside; }).inside == 0) caller_.waiter.Wake();
    }
  }

  template <typename Change>
  LoopState UpdateState(Change change) {
    LoopState before = state_.load();
    while (true) {
      LoopState after = before;
      change(after);
      if (state_.compare_exchange_weak(before, after)) return after;
    }
  }

  void Run(size_t blocks, Body body) {
    body_ = &body;
    failed_.store(false, std::memory_order_relaxed);
    size_t begin = 0;
    for (int i = 0; i < workers_; ++i) {
      threads_[i]->next.store(begin, std::memory_order_relaxed);
      begin += (blocks - begin) / (workers_ - i);
      threads_[i]->end = begin;
    }
    state_.store({.loop = state_.load().loop + 1, .workers = static_cast<uint16_t>(workers_)});
    Work(0);
    // A worker that has not woken by now is not waited for.
    UpdateState([](LoopState& state) { state.workers = 0; });
    caller_.waiter.WaitUntil([&] { return state_.load().inside == 0; });
  }

  void Work(int index) noexcept {
    // Waking is a system call, so it spreads along a tree.
    for (int child = 2 * index + 1; child <= 2 * index + 2 && child < workers_; ++child) {
      threads_[child]->waiter.Wake();
    }
    try {
      for (int i = 0; i < workers_; ++i) {
        Worker& owner = *threads_[(index + i) % workers_];
        while (owner.next.load(std::memory_order_relaxed) < owner.end) {
          if (failed_.load(std::memory_order_relaxed)) return;
          const size_t block = owner.next.fetch_add(1, std::memory_order_relaxed);
          if (block < owner.end) (*body_)(block, index);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  Worker caller_;
  alignas(64) std::atomic<LoopState> state_;
  std::atomic<bool> stopping_ = false;
  const uint32_t fork_count_ = fork_count.load(std::memory_order_relaxed);

  // The thread that sets `busy_` owns the rest, and workers read it while they are inside.
  alignas(64) std::atomic<bool> busy_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  const Body* body_ = nullptr;
  int workers_ = 0;
  int size_ = 1;
  std::array<Worker*, kMaxThreads> threads_ = {&caller_};
};

int ThreadPool::DefaultThreadCount() {
  return std::min({AffinityCores(), QuotaCores().value_or(kMaxThreads), kMaxThreads});
}

ThreadPool::ThreadPool(int thread_count) {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { fork_count.fetch_add(1, std::memory_order_relaxed); });
  Resize(thread_count);
}

ThreadPool::~ThreadPool() {
  WorkerSet* set = worker_set_.load();
  if (set != nullptr && !set->is_inherited()) delete set;
}

void ThreadPool::Resize(int count) {
  thread_count_.store(std::clamp(count, 1, kMaxThreads), std::memory_order_relaxed);
}

ThreadPool::WorkerSet* ThreadPool::GetWorkers() {
  WorkerSet* set = worker_set_.load(std::memory_order_acquire);
  if (set != nullptr && !set->is_inherited()) return set;
  auto* fresh = new (std::nothrow) WorkerSet;
  if (fresh == nullptr || worker_set_.compare_exchange_strong(set, fresh)) return fresh;
  delete fresh;
  return set;
}

void ThreadPool::ParallelFor(size_t blocks, int max_workers, Body body) {
  const DefaultFloatEnvironment environment;
  const size_t workers = std::min<size_t>(blocks, std::clamp(max_workers, 1, thread_count()));
  if (workers > 1) {
    WorkerSet* set = GetWorkers();
    if (set != nullptr && set->TryRun(blocks, static_cast<int>(workers), body)) return;
  }
  for (size_t block = 0; block < blocks; ++block) body(block, 0);
}

}  // namespace tracejit::cpu
