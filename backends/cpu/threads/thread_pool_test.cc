#include "backends/cpu/threads/thread_pool.h"

#include <pthread.h>
#include <xmmintrin.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

// Whether each block ran once. The sums are plain, so that TSan sees any overlap within a worker.
bool CoversOnce(ThreadPool& pool, size_t blocks, int max_workers) {
  std::vector<int> visits(blocks);
  std::vector<size_t> counts(max_workers);
  pool.ParallelFor(blocks, max_workers, [&](size_t block, int worker) {
    ++visits[block];
    ++counts.at(worker);
  });
  size_t total = 0;
  for (const size_t count : counts) total += count;
  return total == blocks && visits == std::vector<int>(blocks, 1);
}

// Runs `action` on every thread of an otherwise idle pool at once.
template <typename Action>
void OnEveryThread(ThreadPool& pool, Action action) {
  const int count = pool.thread_count();
  std::atomic<int> arrived = 0;
  pool.ParallelFor(count, count, [&](size_t, int worker) {
    ++arrived;
    while (arrived < count) std::this_thread::yield();
    action(worker);
  });
}

TEST(ThreadPoolTest, RunsEachBlockOnceWithinTheCap) {
  ThreadPool pool(5);
  for (const size_t blocks : {0, 1, 2, 7, 1000}) {
    for (const int cap : {1, 2, 5, 9}) EXPECT_TRUE(CoversOnce(pool, blocks, cap));
  }
}

TEST(ThreadPoolTest, OneWorkerGoesInOrder) {
  ThreadPool pool(4);
  std::vector<size_t> order;
  pool.ParallelFor(4, 1, [&](size_t block, int) { order.push_back(block); });
  EXPECT_EQ(order, (std::vector<size_t>{0, 1, 2, 3}));
}

TEST(ThreadPoolTest, WakesEverySleepingThread) {
  ThreadPool pool(7);
  for (int round = 0; round < 3; ++round) {
    std::vector<int> seen(7);
    OnEveryThread(pool, [&](int worker) { ++seen[worker]; });
    EXPECT_EQ(seen, std::vector<int>(7, 1));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(ThreadPoolTest, PassesOnAWorkersExceptionAndStaysUsable) {
  ThreadPool pool(3);
  const auto fail = [](int worker) {
    if (worker == 2) throw std::domain_error("bad");
  };
  EXPECT_THROW(OnEveryThread(pool, fail), std::domain_error);
  EXPECT_TRUE(CoversOnce(pool, 100, 3));
}

TEST(ThreadPoolTest, ServesConcurrentAndNestedCallersWhileResized) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&] {
      for (int round = 0; round < 300; ++round) {
        pool.Resize(round % 6);
        pool.ParallelFor(3, 4, [&](size_t, int) { EXPECT_TRUE(CoversOnce(pool, 20, 4)); });
        EXPECT_TRUE(CoversOnce(pool, 200, 4));
      }
    });
  }
}

// Each block of a loop waits until `count` of them run at once, or until the loop has seen that.
class Meeting {
 public:
  explicit Meeting(int count) : count_(count) {}

  bool has_met() const { return has_met_; }

  void Attend() {
    if (++present_ >= count_) has_met_ = true;
    while (!has_met_) std::this_thread::yield();
    --present_;
  }

 private:
  const int count_;
  std::atomic<int> present_ = 0;
  std::atomic<bool> has_met_ = false;
};

TEST(ThreadPoolTest, ASecondLoopGetsTheThreadsThatTheFirstDoesNotUse) {
  ThreadPool pool(16);
  Meeting first(8);
  Meeting second(9);
  const std::jthread other([&] {
    pool.ParallelFor(8, 8, [&](size_t, int) {
      first.Attend();
      while (!second.has_met()) std::this_thread::yield();
    });
  });
  while (!first.has_met()) std::this_thread::yield();
  pool.ParallelFor(9, 9, [&](size_t, int) { second.Attend(); });
  EXPECT_TRUE(second.has_met());
}

TEST(ThreadPoolTest, ASecondLoopTakesHalfOfTheThreadsFromTheFirst) {
  for (const int threads : {3, 16, 64}) {
    ThreadPool pool(threads);
    Meeting first(threads);
    Meeting second(1 + (threads - 1) / 2);
    const auto attend_and_stop = [&](size_t, int) {
      first.Attend();
      if (second.has_met()) throw std::domain_error("enough");
      std::this_thread::yield();
    };
    const std::jthread other([&] {
      EXPECT_THROW(pool.ParallelFor(size_t{1} << 60, threads, attend_and_stop), std::domain_error);
    });
    while (!first.has_met()) std::this_thread::yield();
    pool.ParallelFor(threads, threads, [&](size_t, int) { second.Attend(); });
    EXPECT_TRUE(second.has_met());
  }
}

TEST(ThreadPoolTest, ServesMoreLoopsAtOnceThanItHasRoomFor) {
  ThreadPool pool(4);
  const std::function<void(int)> nest = [&](int depth) {
    if (depth == 0) {
      EXPECT_TRUE(CoversOnce(pool, 100, 4));
      return;
    }
    pool.ParallelFor(2, 2, [&](size_t block, int) {
      if (block == 0) nest(depth - 1);
    });
  };
  nest(100);
}

TEST(ThreadPoolTest, AThreadThatWaitsForATaskTakesThePlaceOfTheOneThatRunsIt) {
  for (const int count : {2, 6}) {
    static ThreadPool* pool = nullptr;
    static std::atomic<int> visits;
    static std::atomic<bool> is_done;
    ThreadPool own(count);
    pool = &own;
    visits = 0;
    is_done = false;
    own.StartTask([] {
      OnEveryThread(*pool, [](int) { ++visits; });
      is_done = true;
      pool->WakeTaskHelper();
    });
    own.HelpTask([] { return is_done.load(); });
    EXPECT_EQ(visits, count);
  }
}

TEST(ThreadPoolTest, KeepsDenormalsWhenTheCallerFlushesThem) {
  ThreadPool pool(2);
  const unsigned saved = _mm_getcsr();
  _mm_setcsr(saved | 0x8040);
  std::vector<float> halves(2);
  volatile float tiny = 0x1p-126f;
  OnEveryThread(pool, [&](int worker) { halves[worker] = tiny / 2; });
  EXPECT_EQ(_mm_getcsr() & 0x8040, 0x8040);
  _mm_setcsr(saved);
  EXPECT_EQ(halves, std::vector<float>(2, 0x1p-127f));
}

#ifndef __SANITIZE_THREAD__  // TSan supports neither threads after a fork nor a failed start.
TEST(ThreadPoolDeathTest, StartsNewThreadsInAForkedChild) {
  ThreadPool pool(3);
  ASSERT_TRUE(CoversOnce(pool, 100, 3));
  const auto child = [&] {
    std::atomic<int> count = 0;
    OnEveryThread(pool, [&](int) { ++count; });
    std::_Exit(count);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(3), "");
}

TEST(ThreadPoolDeathTest, WorksAloneIfNoThreadStarts) {
  const auto child = [] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{1} << 60);
    pthread_setattr_default_np(&attributes);
    ThreadPool pool(3);
    std::_Exit(CoversOnce(pool, 100, 3) ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace tracejit::cpu
