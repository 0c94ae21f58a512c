#include "backends/runtime/eval.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "backends/runtime/budget.h"
#include "backends/runtime/history.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"

namespace tracejit::runtime {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using trace::Apply;

constexpr BackendId kCpu = BackendId::kCpu;

Var Array(const std::vector<uint32_t>& values) {
  return Upload(kCpu, Type::kUInt32, values.size(), values.data());
}
Var Constant(uint32_t value, uint32_t width = 1) {
  return trace::Literal(kCpu, Type::kUInt32, value, width);
}

std::vector<uint32_t> Read(const Var& var) {
  std::vector<uint32_t> values(var.width());
  Download(var, values.data());
  return values;
}

TEST(EvalTest, AChangingLiteralSoonStopsMakingNewKernels) {
  const Var x = Array({1, 2, 3});
  const ScopedFlag record(Flag::kKernelHistory, true);
  TakeHistory();
  for (uint32_t factor = 2; factor < 40; ++factor) {
    EXPECT_THAT(Read(Apply(Op::kMul, x, Constant(factor))),
                ElementsAre(factor, 2 * factor, 3 * factor));
  }
  int misses = 0;
  for (const HistoryEntry& entry : TakeHistory()) misses += entry.cache_hit ? 0 : 1;
  EXPECT_LE(misses, 4);
}

TEST(EvalTest, AnIndexOutOfRangeSpoilsOnlyWhatDependsOnIt) {
  const Var table = Array({10, 20});
  const Var index = Array({1, 2, 0});
  const Var bad =
      trace::Gather(table, index, trace::CheckRange(Access::kGather, index, 2, trace::True(kCpu)));
  const Var good = Apply(Op::kAdd, index, index);
  Eval({bad, good});
  EXPECT_THAT(Read(good), ElementsAre(2, 4, 0));
  EXPECT_THROW(Read(bad), Error);
  EXPECT_THROW(Read(Apply(Op::kAdd, bad, good)), Error);
}

TEST(EvalTest, AnEffectRunsOnceWhenThreadsRaceToEvaluateIt) {
  for (int round = 0; round < 200; ++round) {
    const Var counts =
        trace::Scatter(ReduceOp::kAdd, Array({0, 0}), Constant(1, 5000),
                       Apply(Op::kAnd, trace::Lanes(kCpu, 5000), Constant(1)), trace::True(kCpu));
    std::vector<std::jthread> threads;
    for (uint32_t t = 1; t <= 3; ++t) {
      threads.emplace_back(
          [&, t] { EXPECT_THAT(Read(Apply(Op::kMul, counts, Constant(t))), Each(2500 * t)); });
    }
  }
}

TEST(EvalTest, StateThatIsNeverEvaluatedIsStoredRatherThanRecomputed) {
  const size_t before = Graph().live_count();
  Var state = Array({1, 2});
  for (int step = 0; step < 1000; ++step) {
    state = Apply(Op::kAdd, Apply(Op::kMul, state, Constant(5)), Constant(1));
    Eval({Apply(Op::kShr, state, Constant(3))});
  }
  EXPECT_LT(Graph().live_count(), before + 30);
}

TEST(BudgetTest, ARunningTotalThatIsNeverReadPinsFewBuffers) {
  const size_t before = Graph().live_count();
  Var total = Constant(0);
  for (uint32_t step = 0; step < 20'000; ++step) {
    total = Apply(Op::kAdd, total, Array({1}));
    EnforceBudget(total);
    ASSERT_LT(Graph().live_count(), before + 5000);
  }
  EXPECT_THAT(Read(total), ElementsAre(20'000));
}

}  // namespace
}  // namespace tracejit::runtime
