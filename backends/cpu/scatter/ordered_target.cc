// The problem: floats must take their terms in the order of the tasks, whichever finishes first.
//
// The method: a task writes its terms to a log, and logs are replayed in the order of their tasks,
// by whichever worker finds the next one complete. Meanwhile the others run later tasks, or replay
// the logs of other targets. The logs form a ring, so a task waits if it is a whole ring ahead. If
// its log fills up, it waits for its turn and replays the log itself. The task whose turn it is
// never waits, so memory is bounded and there is no deadlock.
//
// One thread can replay only so many terms. With bins, the logs of a round are therefore left until
// its end, when all workers replay them together, unless a task has to wait for them.

#include "backends/cpu/scatter/ordered_target.h"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <vector>

#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/scatter/binned_replay.h"
#include "backends/cpu/scatter/take_for.h"
#include "backends/cpu/scatter/term_combiner.h"
#include "backends/cpu/scatter/term_log.h"

namespace tracejit::cpu {
namespace {

constexpr uint32_t kLanes = TermSampler::kLanes;

class OrderedTarget final : public SharedTarget {
 public:
  OrderedTarget(const BufferUse& use, void* elements, int workers, size_t logs, size_t log_bytes,
                size_t bins)
      : combiner_(use, elements, /*ordered=*/true), logs_(logs) {
    // Vectors run out first if they have under four terms on average.
    constexpr size_t kTermsForEachVector = 4;
    constexpr size_t kUnit = 64;
    const size_t term_bytes =
        sizeof(uint32_t) + SizeOf(use.type) + sizeof(uint32_t) / kTermsForEachVector;
    const size_t terms = std::clamp<size_t>(log_bytes / term_bytes / kUnit, 1, 1 << 20) * kUnit;
    memory_ = Allocator::Get().AllocateBytes(logs * terms * term_bytes);
    auto* next = static_cast<std::byte*>(memory_->data());
    for (Log& log : logs_) {
      auto* indices = reinterpret_cast<uint32_t*>(next);
      log.terms = {.indices = indices,
                   .values = next + terms * (term_bytes - SizeOf(use.type)),
                   .ends = indices + terms};
      next += terms * term_bytes;
    }
    const auto take = TakeFor(use.type, []<size_t kBytes>() { return &Take<kBytes>; });
    sinks_.assign(workers, {{take},
                            this,
                            static_cast<uint32_t>(terms - kLanes),
                            static_cast<uint32_t>(terms / kTermsForEachVector)});
    if (bins == 0) return;
    binned_ = BinnedReplay::Make(use.type, elements,
                                 {workers, bins, logs, terms, terms / kTermsForEachVector});
    round_.reserve(logs);
  }

  ScatterSink* SinkOf(int worker) override { return &sinks_[worker]; }

  void BeginTask(size_t task, int worker) override {
    std::unique_lock lock(mutex_);
    WaitUntil(lock, task, [&] { return task < turn_ + logs_.size(); });
    sinks_[worker].task = task;
    sinks_[worker].terms = LogOf(task).terms;
  }

  void EndTask(int worker) override {
    const Sink& sink = sinks_[worker];
    const std::lock_guard lock(mutex_);
    LogOf(sink.task).terms = sink.terms;
    LogOf(sink.task).is_complete = true;
  }

  void CatchUp() override {
    std::unique_lock lock(mutex_);
    if (binned_ == nullptr || waiting_ > 0) ReplayCompleteLogs(lock);
  }

  void EndRound(ThreadPool& pool) override {
    if (binned_ == nullptr) return;
    round_.clear();
    for (; LogOf(turn_).is_complete; ++turn_) {
      Log& log = LogOf(turn_);
      round_.push_back(log.terms);
      log.terms.count = log.terms.vectors = 0;
      log.is_complete = false;
    }
    binned_->Run(round_, combiner_.sum(), pool);
  }

  void Finish(ThreadPool&) override { combiner_.Finish(); }

 private:
  struct alignas(64) Sink : ScatterSink {
    OrderedTarget* target;
    uint32_t most_terms;  // That leave room for another vector.
    uint32_t most_vectors;
    size_t task = 0;
    TermLog terms = {};
    bool has_half = false;  // Of a vector.
  };

  struct Log {
    TermLog terms;
    bool is_complete = false;
    // When its task's turn comes, and when it becomes free for a later task.
    std::condition_variable changed;
  };

  template <size_t kValueBytes>
  static void Take(ScatterSink* base, uint32_t, const uint32_t* indices, const void* values,
                   uint32_t mask, uint32_t lanes) noexcept {
    if (lanes == 1 && mask == 0) return;
    auto& sink = static_cast<Sink&>(*base);
    const TermLog terms = sink.terms;
    uint32_t count = terms.count;
    const auto append = [&]<size_t kCount>(int lane) {
      std::memcpy(terms.indices + count, indices + lane, kCount * sizeof(uint32_t));
      std::memcpy(terms.values + count * kValueBytes,
                  static_cast<const std::byte*>(values) + lane * kValueBytes, kCount * kValueBytes);
      count += kCount;
    };
    if (mask == (1 << kLanes) - 1) {
      append.template operator()<kLanes>(0);
    } else if (mask == (1 << kLanes / 2) - 1) {
      append.template operator()<kLanes / 2>(0);
    } else {
      for (; mask != 0; mask &= mask - 1) append.template operator()<1>(std::countr_zero(mask));
    }
    sink.terms.count = count;
    sink.has_half = lanes == kLanes / 2 && !sink.has_half;
    if (sink.has_half) return;
    terms.ends[terms.vectors] = count;
    if (++sink.terms.vectors == sink.most_vectors || count > sink.most_terms) [[unlikely]] {
      sink.target->Flush(sink);
    }
  }

  [[gnu::noinline]] void Flush(Sink& sink) {
    std::unique_lock lock(mutex_);
    WaitUntil(lock, sink.task, [&] { return turn_ == sink.task; });
    lock.unlock();
    Replay(sink.terms);
  }

  Log& LogOf(size_t task) { return logs_[task % logs_.size()]; }

  template <typename Condition>
  void WaitUntil(std::unique_lock<std::mutex>& lock, size_t task, Condition condition) {
    if (condition()) return;
    ++waiting_;
    ReplayCompleteLogs(lock);
    LogOf(task).changed.wait(lock, condition);
    --waiting_;
  }

  void ReplayCompleteLogs(std::unique_lock<std::mutex>& lock) {
    while (LogOf(turn_).is_complete) {
      Log& log = LogOf(turn_);
      log.is_complete = false;  // So that no other worker replays it too.
      lock.unlock();
      Replay(log.terms);
      lock.lock();
      ++turn_;
      log.changed.notify_all();
      LogOf(turn_).changed.notify_all();
    }
  }

  // Leaves the terms empty.
  void Replay(TermLog& terms) {
    combiner_.Combine(terms.indices, terms.values, terms.vectors,
                      [&](size_t vector) { return terms.StartOf(vector); });
    terms.count = terms.vectors = 0;
  }

  TermCombiner combiner_;  // For whoever replays the terms of task `turn_`.
  std::vector<Sink> sinks_;
  Ref<Buffer> memory_;
  std::unique_ptr<BinnedReplay> binned_;
  std::vector<TermLog> round_;

  std::mutex mutex_;
  size_t turn_ = 0;  // All earlier tasks have been replayed.
  int waiting_ = 0;  // Tasks.
  std::vector<Log> logs_;
};

}  // namespace

std::unique_ptr<SharedTarget> MakeOrderedTarget(const BufferUse& use, void* elements, int workers,
                                                size_t logs, size_t log_bytes, size_t bins) {
  return std::make_unique<OrderedTarget>(use, elements, workers, logs, log_bytes, bins);
}

}  // namespace tracejit::cpu
