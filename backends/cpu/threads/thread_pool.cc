// Each running ParallelFor is a Loop with a number of seats, which are its `worker`s. The caller
// has seat 0. An idle thread takes a seat in the loop that has the fewest helpers, and between two
// blocks it moves on if another loop has at least two fewer than its own.
//
// A task runs on thread 1. It counts as one more seat to fill, and a thread that waits for the task
// takes the place of thread 1 in the task's loops.
//
// A fork can leave no lock taken that matters: a child abandons its parent's workers.

#include "backends/cpu/threads/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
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
thread_local constinit bool is_in_task = false;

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

// Who may join a loop. It is one word, so that a thread checks it and enters in one step.
struct alignas(4) LoopState {
  bool has_room() const { return helpers + 1 < seats; }

  uint16_t seats = 0;    // None once the blocks have run out.
  uint16_t helpers = 0;  // The threads that have entered and not left, the caller aside.
};

// A range of blocks, in one word.
struct alignas(8) Share {
  uint32_t begin = 0;
  uint32_t end = 0;
};

// It outlives its ParallelFor and serves later ones, so a thread may look at it at any time.
class alignas(64) Loop {
 public:
  LoopState state() const { return state_.load(); }

  // For the caller. Gives false if there is no memory for the seats.
  bool Open(size_t blocks, int seats, const ThreadPool::Body& body) {
    if (seats > capacity_) {
      seats_.reset(new (std::nothrow) Seat[seats]);
      capacity_ = seats_ != nullptr ? seats : 0;
      if (seats_ == nullptr) return false;
    }
    body_ = &body;
    seat_count_ = seats;
    failed_.store(false, std::memory_order_relaxed);
    Share share;
    for (int i = 0; i < seats; ++i) {
      share = {share.end, static_cast<uint32_t>(share.end + (blocks - share.end) / (seats - i))};
      // Thread 1 and the host keep their shares, and so their data, whichever of them is the
      // caller.
      seats_[is_in_task && i < 2 ? 1 - i : i].left.store(share, std::memory_order_relaxed);
    }
    state_.store({.seats = static_cast<uint16_t>(seats)});
    return true;
  }

  // For the caller: works until all blocks have run, and gives what they threw. A thread that has
  // not woken by then is not waited for.
  std::exception_ptr Complete() {
    Work(0, [] { return false; });
    caller_.WaitUntil([&] { return state().helpers == 0; });
    return std::exchange(error_, nullptr);
  }

  bool TryEnter() {
    LoopState before = state();
    while (before.has_room()) {
      LoopState after = before;
      ++after.helpers;
      if (state_.compare_exchange_weak(before, after)) return true;
    }
    return false;
  }

  // After TryEnter(): works, and leaves. A thread prefers the seat with its own number, whose share
  // of the data may still be in its cache.
  template <typename Condition>
  void Help(int thread, Condition should_leave) {
    int seat = (thread - 1) % (seat_count_ - 1) + 1;
    while (seats_[seat].is_taken.exchange(true, std::memory_order_acquire)) {
      seat = seat % (seat_count_ - 1) + 1;
    }
    Work(seat, should_leave);
    seats_[seat].is_taken.store(false, std::memory_order_release);
    if (UpdateState([](LoopState& left) { --left.helpers; }).helpers == 0) caller_.Wake();
  }

 private:
  struct alignas(64) Seat {
    // Others take blocks from the end. So from loop to loop each thread has much the same ones, and
    // finds their data in its own cache.
    std::optional<uint32_t> Take(bool is_owner) {
      Share before = left.load(std::memory_order_relaxed);
      while (before.begin != before.end) {
        Share after = before;
        const uint32_t block = is_owner ? after.begin++ : --after.end;
        if (left.compare_exchange_weak(before, after, std::memory_order_relaxed)) return block;
      }
      return std::nullopt;
    }

    std::atomic<Share> left;
    std::atomic<bool> is_taken = false;
  };

  template <typename Change>
  LoopState UpdateState(Change change) {
    LoopState before = state_.load();
    while (true) {
      LoopState after = before;
      change(after);
      if (state_.compare_exchange_weak(before, after)) return after;
    }
  }

  template <typename Condition>
  void Work(int seat, Condition should_leave) noexcept {
    try {
      for (int i = 0; i < seat_count_; ++i) {
        if (i > 0 && state().seats == 0) return;
        Seat& owner = seats_[(seat + i) % seat_count_];
        while (!failed_.load(std::memory_order_relaxed)) {
          const std::optional<uint32_t> block = owner.Take(/*is_owner=*/i == 0);
          if (!block) break;
          (*body_)(*block, seat);
          if (should_leave()) return;
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
    UpdateState([](LoopState& closed) { closed.seats = 0; });
  }

  std::atomic<LoopState> state_;
  Waiter caller_;

  // The caller owns these, and helpers read them while they are inside.
  alignas(64) const ThreadPool::Body* body_ = nullptr;
  std::unique_ptr<Seat[]> seats_;
  int seat_count_ = 0;
  int capacity_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

}  // namespace

class ThreadPool::WorkerSet {
 public:
  ~WorkerSet() {
    stopping_.store(true);
    for (int i = 1; i < size_; ++i) threads_[i]->waiter.Wake();
    for (int i = 1; i < size_; ++i) pthread_join(threads_[i]->thread, nullptr);
    for (int i = 1; i < size_; ++i) delete threads_[i];
  }

  bool is_inherited() const { return fork_count_ != fork_count.load(std::memory_order_relaxed); }

  // Returns false, having done nothing, if there is no room for another loop.
  bool TryRun(size_t blocks, int workers, int thread_count, Body body) {
    uint64_t used = used_loops_.load();
    do {
      if (used == ~uint64_t{0}) return false;
    } while (!used_loops_.compare_exchange_weak(used, used | (used + 1)));
    const int number = std::countr_one(used);

    thread_count_.store(thread_count, std::memory_order_relaxed);
    StartWorkers(std::min(helper_seats_ += workers - 1, thread_count - 1));
    std::exception_ptr error;
    const bool opened = loops_[number].Open(blocks, workers, body);
    if (opened) {
      if (is_in_task) OfferToTaskHelper(&loops_[number]);
      WakeChildren(0);
      error = loops_[number].Complete();
      if (is_in_task) task_loop_.store(nullptr, std::memory_order_relaxed);
    }
    helper_seats_ -= workers - 1;
    used_loops_ &= ~(uint64_t{1} << number);
    if (error) std::rethrow_exception(error);
    return opened;
  }

  void StartTask(Task task) {
    StartWorkers(1);
    if (size_ == 1) return;
    starter_core_.store(sched_getcpu(), std::memory_order_relaxed);
    task_.store(task);
    threads_[1]->waiter.Wake();
  }

  void HelpTask(absl::FunctionRef<bool()> is_done) {
    while (has_task_helper_.exchange(true)) {
      if (is_done()) return;
      std::this_thread::sleep_for(kSpinTime);
    }
    while (!is_done()) {
      Loop* loop = nullptr;
      task_helper_.WaitUntil([&] {
        loop = task_loop_.load();
        if (loop != nullptr && !loop->state().has_room()) loop = nullptr;
        return loop != nullptr || is_done();
      });
      if (loop != nullptr && loop->TryEnter()) loop->Help(/*thread=*/1, [] { return false; });
    }
    has_task_helper_.store(false);
  }

  void WakeTaskHelper() { task_helper_.Wake(); }
  bool has_task_helper() const { return has_task_helper_.load(std::memory_order_relaxed); }

 private:
  struct alignas(64) Worker {
    WorkerSet* set = nullptr;
    int index = 0;
    pthread_t thread = {};
    Waiter waiter;
    std::atomic<bool> is_helping = false;
  };

  void StartWorkers(int count) {
    if (size_ > count) return;
    const std::lock_guard lock(start_mutex_);
    while (size_ <= count && StartWorker()) {
    }
  }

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
      threads_[size_] = worker;
      ++size_;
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

  // Only as many threads work as there are seats, so that the others can sleep.
  bool IsNeeded(int index) const {
    return index <= helper_seats_ && index < thread_count_.load(std::memory_order_relaxed);
  }

  // The loop with a free seat that has the fewest helpers, if those are fewer than `limit`.
  Loop* NeediestLoop(int limit) {
    Loop* neediest = nullptr;
    for (uint64_t used = used_loops_; used != 0; used &= used - 1) {
      Loop& loop = loops_[std::countr_zero(used)];
      const LoopState state = loop.state();
      if (!state.has_room() || state.helpers >= limit) continue;
      neediest = &loop;
      limit = state.helpers;
    }
    return neediest;
  }

  void OfferToTaskHelper(Loop* loop) {
    task_loop_.store(loop);
    task_helper_.Wake();
  }

  void RunTask(Worker& worker, Task task) {
    // While a compile keeps the other cores busy, the system wakes a thread on its waker's.
    LeaveCore(starter_core_.load(std::memory_order_relaxed));
    worker.is_helping.store(true);
    ++helper_seats_;
    is_in_task = true;
    task();
    is_in_task = false;
    --helper_seats_;
    worker.is_helping.store(false);
  }

  void Serve(Worker& worker) {
    const auto has_task = [&] { return worker.index == 1 && task_.load() != nullptr; };
    while (true) {
      Loop* loop = nullptr;
      worker.waiter.WaitUntil([&] {
        loop = IsNeeded(worker.index) ? NeediestLoop(kMaxThreads) : nullptr;
        return loop != nullptr || has_task() || stopping_.load();
      });
      if (stopping_.load()) return;
      if (has_task()) RunTask(worker, task_.exchange(nullptr));
      if (loop == nullptr || !loop->TryEnter()) continue;
      worker.is_helping.store(true);
      WakeChildren(worker.index);
      loop->Help(worker.index, [&] {
        return !std::has_single_bit(used_loops_.load(std::memory_order_relaxed)) &&
               NeediestLoop(loop->state().helpers - 1) != nullptr;
      });
      worker.is_helping.store(false);
    }
  }

  // Waking is a system call, so it spreads along a tree. A thread that is at work would pass it on
  // too late. NOLINTNEXTLINE(misc-no-recursion): the tree has ten levels at most.
  void WakeChildren(int index) {
    for (int child = 2 * index + 1; child <= 2 * index + 2; ++child) {
      if (child >= size_ || !IsNeeded(child)) return;
      if (threads_[child]->is_helping.load()) {
        WakeChildren(child);
      } else {
        threads_[child]->waiter.Wake();
      }
    }
  }

  std::atomic<uint64_t> used_loops_ = 0;  // A bit for each of `loops_`.
  std::atomic<int> helper_seats_ = 0;     // Of all those together.
  std::atomic<int> thread_count_ = 0;     // The pool's, when the last loop began.
  std::atomic<bool> stopping_ = false;
  std::atomic<Task> task_ = nullptr;  // Until it begins.
  std::atomic<int> starter_core_ = -1;
  std::array<Loop, 64> loops_;

  alignas(64) std::atomic<Loop*> task_loop_ = nullptr;
  std::atomic<bool> has_task_helper_ = false;
  Waiter task_helper_;

  alignas(64) const uint32_t fork_count_ = fork_count.load(std::memory_order_relaxed);
  std::mutex start_mutex_;
  std::atomic<int> size_ = 1;
  std::array<Worker*, kMaxThreads> threads_ = {};  // From 1 on: callers have no entry.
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
  // A Share cannot count further.
  constexpr size_t kMostBlocks = UINT32_MAX;
  if (blocks <= kMostBlocks) return RunLoop(blocks, max_workers, body);
  for (size_t done = 0; done < blocks;) {
    const size_t count = std::min(blocks - done, kMostBlocks);
    RunLoop(count, max_workers, [&](size_t block, int worker) { body(done + block, worker); });
    done += count;
  }
}

void ThreadPool::StartTask(Task task) {
  if (WorkerSet* set = GetWorkers()) set->StartTask(task);
}

void ThreadPool::HelpTask(absl::FunctionRef<bool()> is_done) {
  const DefaultFloatEnvironment environment;
  if (WorkerSet* set = GetWorkers()) return set->HelpTask(is_done);
  while (!is_done()) std::this_thread::sleep_for(kSpinTime);
}

void ThreadPool::WakeTaskHelper() {
  if (WorkerSet* set = worker_set_.load()) set->WakeTaskHelper();
}

int ThreadPool::FreeThreads() const {
  const bool is_short_of_one = is_in_task && !worker_set_.load()->has_task_helper();
  return std::max(thread_count() - (is_short_of_one ? 1 : 0), 1);
}

void ThreadPool::RunLoop(size_t blocks, int max_workers, Body body) {
  const DefaultFloatEnvironment environment;
  const int threads = thread_count();
  const size_t workers = std::min<size_t>(blocks, std::clamp(max_workers, 1, threads));
  if (workers > 1) {
    WorkerSet* set = GetWorkers();
    if (set != nullptr && set->TryRun(blocks, static_cast<int>(workers), threads, body)) return;
  }
  for (size_t block = 0; block < blocks; ++block) body(block, 0);
}

}  // namespace tracejit::cpu
