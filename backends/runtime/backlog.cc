#include "backends/runtime/backlog.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <list>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/threads/thread_pool.h"
#include "backends/runtime/deferred_run.h"
#include "backends/runtime/host.h"
#include "ir/base/short_lock.h"

namespace tracejit::runtime {
namespace {

// A shorter run takes less than waking a worker, and a longer one hides too little.
constexpr float kShortestNs = 20e3;
constexpr float kLongestNs = 20e6;
// Beyond any of these, the host helps until a quarter of the runs is left. They bound the wait for
// Ctrl-C, and the memory of inputs that the program has let go of.
constexpr size_t kMostRuns = 64;
constexpr double kMostNs = 30e6;
constexpr size_t kMostPinnedBytes = size_t{32} << 20;

// The thread's evaluations since it last read or waited. One that reads a result after each has no
// use for a backlog.
thread_local constinit uint64_t unawaited_runs = 0;
thread_local constinit bool thread_is_ending = false;

// Runs are numbered from 1.
alignas(64) constinit std::atomic<size_t> last_added = 0;
constinit std::atomic<size_t> last_ended = 0;

class Backlog {
 public:
  static Backlog& Get() {
    static auto* backlog = new Backlog;
    return *backlog;
  }

  void Add(const std::shared_ptr<const LoadedPlan>& plan, const Bindings& bindings, float ns,
           std::vector<schedule::Output>& outputs) {
    MakeRoom();
    std::list<Entry> added;
    try {
      added.emplace_back(std::make_unique<DeferredRun>(plan, bindings, outputs), ns);
    } catch (const std::exception&) {
      outputs.clear();
      throw;
    }
    std::unique_lock lock(lock_);
    added.front().number = ++last_added;
    total_ns_ += ns;
    pinned_bytes_ += added.front().run->pinned_bytes();
    entries_.splice(entries_.end(), added);
    StartWorker(lock);
  }

  void RunUpTo(size_t number) {
    while (last_ended < number) {
      if (TryBegin(/*retries=*/true)) {
        const absl::Cleanup hand_over = [this] {
          std::unique_lock lock(lock_);
          StartWorker(lock);
        };
        RunEntries(number);
      } else {
        cpu::Pool().HelpTask([&] { return last_ended >= number || !is_running_; });
      }
    }
  }

 private:
  struct Entry {
    std::unique_ptr<DeferredRun> run;
    float ns = 0;
    size_t number = 0;
  };

  // A child gets a backlog that nobody is running. This handler is younger than those that take the
  // locks which a run needs, and so comes first.
  Backlog() {
    const auto in_parent = [] {
      --Get().forks_waiting_;
      Get().lock_.unlock();
    };
    const auto in_child = [] {
      Get().forks_waiting_ = 0;
      Get().lock_.unlock();
    };
    pthread_atfork([] { Get().LockWhenIdle(); }, in_parent, in_child);
  }

  void LockWhenIdle() {
    ++forks_waiting_;
    for (lock_.lock(); is_running_; lock_.lock()) {
      lock_.unlock();
      cpu::Pool().HelpTask([&] { return !is_running_; });
    }
  }

  void MakeRoom() {
    std::unique_lock lock(lock_);
    const bool is_full =
        entries_.size() >= kMostRuns ||
        (entries_.size() > 2 && (total_ns_ > kMostNs || pinned_bytes_ > kMostPinnedBytes));
    if (!is_full && !has_failed_) return;
    const size_t number = last_added - (has_failed_ ? 0 : std::max<size_t>(entries_.size() / 4, 1));
    lock.unlock();
    RunUpTo(number);
  }

  void StartWorker(std::unique_lock<ShortLock>& lock) {
    const bool is_needed = !is_running_ && !has_failed_ && !entries_.empty();
    lock.unlock();
    if (is_needed) cpu::Pool().StartTask([] { Get().Work(); });
  }

  void Work() noexcept try {
    if (TryBegin(/*retries=*/false)) RunEntries(SIZE_MAX);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): whoever waits tries again.
  }

  // Makes this thread the one that runs entries.
  bool TryBegin(bool retries) {
    const std::lock_guard lock(lock_);
    return (retries || !has_failed_) && !is_running_.exchange(true);
  }

  // After TryBegin.
  void RunEntries(size_t last) {
    const absl::Cleanup wake = [] { cpu::Pool().WakeTaskHelper(); };
    std::unique_lock lock(lock_);
    if (std::exchange(has_failed_, false)) DropUnwanted(lock);
    while (!entries_.empty() && entries_.front().number <= last && forks_waiting_ == 0) {
      DeferredRun& run = *entries_.front().run;
      lock.unlock();
      try {
        run.Run(executor_);
      } catch (const std::exception&) {
        lock.lock();
        has_failed_ = true;
        is_running_ = false;
        throw;
      }
      lock.lock();
      Remove(entries_.begin(), lock);
    }
    is_running_ = false;
  }

  // From the newest on, since each may be all that wants an older one.
  void DropUnwanted(std::unique_lock<ShortLock>& lock) {
    for (auto next = entries_.end(); next != entries_.begin();) {
      const auto entry = std::prev(next);
      if (entry->run->IsWanted()) {
        next = entry;
      } else {
        Remove(entry, lock);
      }
    }
  }

  // Its buffers are free by the time that it counts as ended.
  void Remove(std::list<Entry>::iterator entry, std::unique_lock<ShortLock>& lock) {
    pinned_bytes_ -= entry->run->pinned_bytes();
    lock.unlock();
    entry->run.reset();
    lock.lock();
    total_ns_ -= entry->ns;
    entries_.erase(entry);
    last_ended = entries_.empty() ? last_added.load() : entries_.front().number - 1;
    cpu::Pool().WakeTaskHelper();
  }

  ShortLock lock_;
  std::list<Entry> entries_;
  double total_ns_ = 0;
  size_t pinned_bytes_ = 0;
  bool has_failed_ = false;  // The first entry.
  std::atomic<int> forks_waiting_ = 0;
  Executor executor_;                                 // Of the thread that is running.
  alignas(64) std::atomic<bool> is_running_ = false;  // A thread that waits keeps reading it.
};

bool IsEmpty() { return last_ended.load() == last_added.load(); }

// A worker may not start the compiler once the process is exiting, and static objects might then
// wait for it for ever. The objects of the thread that calls exit() are destroyed before that.
void FinishWhenThreadEnds() {
  struct Watch {
    ~Watch() try {
      thread_is_ending = true;
      Backlog::Get().RunUpTo(last_added);
    } catch (const std::exception&) {
      return;  // It is for whoever needs the results.
    }
  };
  [[maybe_unused]] thread_local const Watch watch;
}

}  // namespace

bool DefersAll() {
  static const bool kIsSet = [] {
    const char* value = std::getenv("TRACEJIT_BACKLOG");
    return value != nullptr && std::string_view(value) == "all";
  }();
  return kIsSet;
}

void RunSoon(const std::shared_ptr<const LoadedPlan>& plan, const Bindings& bindings,
             Executor& executor) {
  const float ns = ExpectedNanoseconds(*plan, bindings);
  const bool pays = unawaited_runs++ > 0 && ns > (IsEmpty() ? kShortestNs : 0) && ns < kLongestNs &&
                    cpu::ThreadCount() > 1;
  if ((pays || DefersAll()) && !thread_is_ending && DeferredRun::IsPossible(*plan, bindings)) {
    FinishWhenThreadEnds();
    return Backlog::Get().Add(plan, bindings, ns, executor.outputs());
  }
  if (!IsEmpty()) Backlog::Get().RunUpTo(last_added);
  RunTimed(*plan, bindings, executor);
}

void FinishBacklog() {
  unawaited_runs = 0;
  if (IsEmpty()) return;
  const BlockingSection blocking;
  Backlog::Get().RunUpTo(last_added);
}

void WaitFor(const Buffer& buffer) {
  unawaited_runs = 0;
  if (buffer.is_promised()) FinishBacklog();
}

size_t BacklogCount() { return last_added.load(); }

}  // namespace tracejit::runtime
