// The three kinds of SharedTarget, fed by hand from pools of many threads.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <random>
#include <thread>
#include <type_traits>
#include <vector>

#include "backends/cpu/blocked_sum.h"
#include "backends/cpu/scatter/atomic_target.h"
#include "backends/cpu/scatter/binned_target.h"
#include "backends/cpu/scatter/ordered_target.h"
#include "gtest/gtest.h"
#include "ir/base/error.h"

namespace tracejit::cpu {
namespace {

constexpr uint32_t kLanes = 16;
constexpr size_t kTasks = 150;

template <typename T>
struct Vector {
  uint32_t indices[kLanes];
  T values[kLanes];
  uint32_t mask;
  uint32_t lanes;
};

template <typename T>
using Tasks = std::vector<std::vector<Vector<T>>>;

// Tasks of very different lengths, with full, partial, empty and one-lane vectors.
template <typename T, typename Draw>
Tasks<T> RandomTasks(uint32_t size, Draw draw) {
  std::mt19937 random(size);
  Tasks<T> tasks(kTasks);
  for (auto& task : tasks) {
    task.resize(random() % 10 == 0 ? 600 : random() % 60);
    for (Vector<T>& vector : task) {
      const uint32_t masks[] = {0xffff, 0xffff, 0xff, 0, static_cast<uint16_t>(random())};
      vector.lanes = random() % 20 == 0 ? 1 : kLanes;
      vector.mask = vector.lanes == 1 ? 1 : masks[random() % 5];
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
        vector.indices[lane] = (vector.mask >> lane & 1) != 0 ? random() % size : ~0U;
        vector.values[lane] = draw(random);
      }
    }
  }
  return tasks;
}

template <typename T>
BufferUse SumOf() {
  return {std::is_same_v<T, float>    ? Type::kFloat32
          : std::is_same_v<T, double> ? Type::kFloat64
          : sizeof(T) == 8            ? Type::kUInt64
          : sizeof(T) == 2            ? Type::kUInt16
                                      : Type::kUInt8,
          BufferUse::Access::kCombine, ReduceOp::kAdd};
}

// What an ordered kernel does on one thread.
template <typename T>
std::vector<T> AddInTurn(const Tasks<T>& tasks, uint32_t size) {
  std::vector<T> elements(size);
  BlockedSum sum(SumOf<T>(), /*shared=*/false, /*ordered=*/true);
  for (const auto& task : tasks) {
    for (const auto& [indices, values, mask, lanes] : task) {
      for (uint32_t lane = 0; lane < lanes; ++lane) {
        if ((mask >> lane & 1) != 0) elements[indices[lane]] += values[lane];
      }
      sum.countdown -= TermSampler::Charge(lanes);
      if (std::is_floating_point_v<T> && sum.countdown < 0) {
        sum.take(&sum, elements.data(), indices, values, mask, lanes);
      }
    }
  }
  sum.AddTotalsTo(elements.data());
  return elements;
}

// The parameter is the number of workers.
class SharedTargetTest : public testing::TestWithParam<int> {
 protected:
  // Sends each task to all the targets. Odd tasks send their vectors in halves.
  template <typename T>
  void Send(const Tasks<T>& tasks, const std::vector<SharedTarget*>& targets,
            size_t round = kTasks) {
    constexpr auto kAdd = static_cast<uint32_t>(ReduceOp::kAdd);
    std::atomic<size_t> next = 0;
    const auto run_task = [&](size_t, int worker) {
      const size_t task = next++;
      for (SharedTarget* target : targets) target->BeginTask(task, worker);
      for (const auto& [indices, values, mask, lanes] : tasks[task]) {
        for (SharedTarget* target : targets) {
          ScatterSink* sink = target->SinkOf(worker);
          const uint32_t step = lanes == kLanes && task % 2 == 1 ? kLanes / 2 : lanes;
          for (uint32_t i = 0; i < lanes; i += step) {
            sink->take(sink, kAdd, indices + i, values + i, mask >> i & ((1 << step) - 1), step);
          }
        }
        if (mask == 0) std::this_thread::yield();  // So that tasks overlap on few cores too.
      }
      for (SharedTarget* target : targets) target->EndTask(worker);
      for (SharedTarget* target : targets) target->CatchUp();
    };
    while (next < tasks.size()) {
      pool_.ParallelFor(std::min(round, tasks.size() - next), GetParam(), run_task);
      for (SharedTarget* target : targets) target->EndRound(pool_);
    }
    for (SharedTarget* target : targets) target->Finish(pool_);
  }

  template <typename T>
  void ExpectNoTermLost(uint32_t size) {
    const Tasks<T> tasks = RandomTasks<T>(size, [](auto& random) { return random() % 7; });
    std::vector<std::vector<T>> results(4, std::vector<T>(size));
    const auto atomic = MakeAtomicTarget(SumOf<T>(), results[0].data(), GetParam());
    const auto few_bins = MakeBinnedTarget(SumOf<T>(), results[1].data(), GetParam(), 2, 0);
    const auto many_bins = MakeBinnedTarget(SumOf<T>(), results[2].data(), GetParam(), 64, 1 << 16);
    const auto ordered = MakeOrderedTarget(SumOf<T>(), results[3].data(), GetParam(), 7, 1 << 14);
    Send(tasks, {atomic.get(), few_bins.get(), many_bins.get()});
    Send(tasks, {ordered.get()});
    for (const std::vector<T>& result : results) EXPECT_EQ(result, AddInTurn(tasks, size));
  }

  // With bins, both where every task fits its log and where the long ones do not.
  template <typename T>
  void ExpectBinsToKeepTheBits(const Tasks<T>& tasks, uint32_t size) {
    const std::vector<T> expected = AddInTurn(tasks, size);
    for (const size_t round : {size_t{7}, kTasks}) {
      std::vector<std::vector<T>> results(2, std::vector<T>(size));
      const auto roomy =
          MakeOrderedTarget(SumOf<T>(), results[0].data(), GetParam(), round, 1 << 17, 8);
      const auto tight =
          MakeOrderedTarget(SumOf<T>(), results[1].data(), GetParam(), round, 1 << 14, 2);
      Send(tasks, {roomy.get(), tight.get()}, round);
      for (const auto& result : results) EXPECT_TRUE(result == expected) << round;
    }
  }

  ThreadPool pool_{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Workers, SharedTargetTest, testing::Values(2, 16, 64));

TEST_P(SharedTargetTest, EachTermArrivesOnce) {
  ExpectNoTermLost<float>(3);
  ExpectNoTermLost<float>(50'000);
  ExpectNoTermLost<uint8_t>(1000);
  ExpectNoTermLost<uint16_t>(1000);
  ExpectNoTermLost<uint64_t>(5000);
}

TEST_P(SharedTargetTest, LogsOfAnySizeGiveTheBitsOfOneThread) {
  // Sums that grow are moved aside in blocks, and those that cancel are not.
  for (const float mean : {0.F, 1.F}) {
    constexpr uint32_t kSize = 20;
    const Tasks<float> tasks = RandomTasks<float>(kSize, std::normal_distribution(mean, 1.F));
    std::vector<std::vector<float>> results(3, std::vector<float>(kSize));
    const BufferUse use = SumOf<float>();
    const auto one_log = MakeOrderedTarget(use, results[0].data(), GetParam(), 1, 1 << 12);
    const auto tiny = MakeOrderedTarget(use, results[1].data(), GetParam(), 200, 0);
    const auto roomy = MakeOrderedTarget(use, results[2].data(), GetParam(), 9, 1 << 17);
    Send(tasks, {one_log.get()});
    Send(tasks, {tiny.get(), roomy.get()});
    for (const auto& result : results) EXPECT_EQ(result, AddInTurn(tasks, kSize));
  }
}

// Terms for 24 elements in different ranges. From task `growing` on, they no longer cancel.
template <typename T>
Tasks<T> DriftingTasks(size_t growing) {
  Tasks<T> tasks = RandomTasks<T>(24, std::normal_distribution<T>());
  for (size_t task = 0; task < kTasks; ++task) {
    for (Vector<T>& vector : tasks[task]) {
      for (uint32_t& index : vector.indices) index *= 300;
      for (T& value : vector.values) value += task < growing ? 0 : 1;
      vector.values[task % kLanes] = 0;
    }
  }
  return tasks;
}

TEST_P(SharedTargetTest, BinsGiveTheBitsOfOneThreadWheneverSumsStartToGrow) {
  for (const size_t growing : {size_t{0}, size_t{60}, kTasks}) {
    SCOPED_TRACE(growing);
    ExpectBinsToKeepTheBits(DriftingTasks<float>(growing), 24 * 300);
    ExpectBinsToKeepTheBits(DriftingTasks<double>(growing), 24 * 300);
  }
}

TEST_P(SharedTargetTest, LongSumsStayAccurate) {
  Vector<float> vector = {.mask = 0xffff, .lanes = kLanes};
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    vector.indices[lane] = lane % 2 * 700;
    vector.values[lane] = 0.3F;
  }
  const Tasks<float> tasks(kTasks, std::vector(250, vector));
  std::vector<std::vector<float>> results(2, std::vector<float>(701));
  const auto atomic = MakeAtomicTarget(SumOf<float>(), results[0].data(), GetParam());
  const auto binned = MakeBinnedTarget(SumOf<float>(), results[1].data(), GetParam(), 8, 1 << 16);
  Send(tasks, {atomic.get(), binned.get()});
  // A plain sum is off by over 100.
  for (const auto& result : results) EXPECT_NEAR(result[700], 90'000, 3);
}

TEST_P(SharedTargetTest, BinsKeepAFewHotElementsAccurateAmongColdOnes) {
  constexpr uint32_t kSize = 1 << 20;
  constexpr uint32_t kVectors = 2000;
  for (const uint32_t hot : {1, 2, 4}) {
    Tasks<float> tasks(kTasks, std::vector<Vector<float>>(kVectors));
    std::minstd_rand random(1);
    for (auto& task : tasks) {
      for (Vector<float>& vector : task) {
        vector.mask = 0xffff;
        vector.lanes = kLanes;
        for (uint32_t lane = 0; lane < kLanes; ++lane) {
          vector.indices[lane] = lane < hot ? lane : hot + random() % (kSize - hot);
          vector.values[lane] = 0.3F;
        }
      }
    }
    std::vector<float> result(kSize);
    const auto binned = MakeBinnedTarget(SumOf<float>(), result.data(), GetParam(), 256, 1 << 19);
    Send(tasks, {binned.get()});
    constexpr double kSum = 0.3 * kTasks * kVectors;
    for (uint32_t i = 0; i < hot; ++i) EXPECT_NEAR(result[i], kSum, 1e-5 * kSum) << hot;
  }
}

TEST(SharedTargetMemoryTest, IsTakenAtTheStart) {
  float element = 0;
  EXPECT_THROW(MakeOrderedTarget(SumOf<float>(), &element, 2, 1 << 15, size_t{1} << 30), Error);
}

}  // namespace
}  // namespace tracejit::cpu
