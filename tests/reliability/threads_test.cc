#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "ad/sweep/gradient.h"
#include "ad/sweep/transform.h"
#include "ad/tape/ops.h"
#include "ad/tape/tape.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/history.h"
#include "freeze/inputs.h"
#include "freeze/recorder.h"
#include "freeze/recording.h"
#include "ir/base/flags.h"
#include "ir/base/log.h"
#include "ir/registry/graph.h"
#include "tests/reliability/workload.h"

namespace tracejit::testing {
namespace {

using ad::Value;
using ::testing::Each;
using ::testing::ElementsAre;

constexpr int kThreads = 8;
constexpr int kRounds = 60;

// Hands a pending value from one thread to another, which then evaluates and drops it.
class Mailbox {
 public:
  Value Exchange(Value value) {
    const std::lock_guard lock(mutex_);
    return std::exchange(value_, std::move(value));
  }

 private:
  std::mutex mutex_;
  Value value_;
};

void Disturb(const std::atomic<bool>& done) {
  for (int i = 0; !done; ++i) {
    cpu::SetThreadCount(1 + i % 4);
    SetLogLevel(i % 2 == 0 ? LogLevel::kInfo : LogLevel::kWarn);
    if (i % 8 == 0) runtime::ClearCaches();
    cpu::GetCpuBackend().TrimMemory();
    runtime::TakeHistory();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void RunThreads(const std::function<void(int thread, int round)>& work) {
  SetLogSink(
      [](LogLevel level, const std::string& text) { EXPECT_EQ(level, LogLevel::kInfo) << text; });
  std::atomic<bool> done = false;
  const std::jthread disturber([&] { Disturb(done); });
  std::vector<std::jthread> threads(kThreads);
  for (int t = 0; t < kThreads; ++t) {
    threads[t] = std::jthread([&, t] {
      const ScopedFlag history(Flag::kKernelHistory, t % 2 == 0);
      for (int round = 0; round < kRounds; ++round) {
        const ScopedFlag compile(Flag::kForceCompiler, round == kRounds / 2 && t < 2);
        work(t, round);
      }
    });
  }
  threads.clear();
  done = true;
}

TEST(ThreadsTest, SharedAndPrivateValuesStayRightAndAreFreed) {
  const size_t variables = Graph().live_count();
  const size_t tape_nodes = ad::TapeNode::LiveCount();
  {
    const Value shared = ad::EnableGrad(Array({1, 2, 3})) * 2;
    Mailbox mailbox;
    RunThreads([&](int t, int round) {
      const uint32_t repeats = round % 4 == 0 ? 5000 : 1 + round;
      const Value x = Watch(Array({1.0 * t}));
      const Value loss = Loss(shared, x, 3 * repeats);
      EXPECT_THAT(Read(ad::Pullback({x}, {loss}, {Like(x, 1)})[0]), ElementsAre(24 * t * repeats));

      const Value table = ad::EnableGrad(Array({1, 1}));
      PropagateFrom(ad::Mode::kBackward, {Loss(table, Like(x, t), 2 * repeats)},
                    ad::kDefaultTraversal);
      EXPECT_THAT(Read(Grad(table)), Each(t * t * repeats));

      const Value mine = Increment(Array({5, 6}), 3000);
      if (const Value theirs = mailbox.Exchange(mine)) {
        EXPECT_THAT(Read(theirs), ElementsAre(3005, 3006));
      }
      EXPECT_THAT(Read(mine + 1), ElementsAre(3006, 3007));
    });
  }
  EXPECT_EQ(Graph().live_count(), variables);
  EXPECT_EQ(ad::TapeNode::LiveCount(), tape_nodes);
}

TEST(ThreadsTest, ASharedParameterReceivesTheGradientsOfAllThreads) {
  const Value table = ad::EnableGrad(Array({1, 2, 3}));
  RunThreads([&](int, int) {
    for (int i = 0; i < 20; ++i) {
      PropagateFrom(ad::Mode::kBackward, {table * 4}, ad::kDefaultTraversal);
    }
    runtime::Eval({Grad(table).var()});
  });
  EXPECT_THAT(Read(Grad(table)), Each(4 * 20 * kThreads * kRounds));
}

TEST(ThreadsTest, ThreadsRecordCallsAndReplayASharedOne) {
  const array::ArrayType& type = *array::ArrayType::Find(BackendId::kCpu, true, "Float64");
  const auto record = [&](double value) {
    const array::ArrayRef x = MakeLeaf(type, Array({value, value}));
    return freeze::Record(freeze::Inputs({x.get()}, {}, false), [&] {
      return std::vector{MakeLeaf(type, Loss(x->value, Like(x->value, 3), 4))};
    });
  };
  const freeze::Outcome shared = record(1);
  ASSERT_NE(shared.recording, nullptr) << shared.refusal;
  RunThreads([&](int t, int round) {
    const freeze::Outcome outcome = round % 2 == 0 ? shared : record(t);
    ASSERT_NE(outcome.recording, nullptr) << outcome.refusal;
    const array::ArrayRef x = MakeLeaf(type, Array({1.0 * t, 1.0 * round}));
    EXPECT_THAT(Read(Replay(*outcome.recording, freeze::Inputs({x.get()}, {}, false))[0]->value),
                ElementsAre(18 * (t + round)));
  });
}

}  // namespace
}  // namespace tracejit::testing
