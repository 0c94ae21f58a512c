#include "backends/runtime/backlog.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <thread>
#include <utility>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"

namespace tracejit::runtime {
namespace {

using ::testing::Each;
using trace::Apply;

constexpr BackendId kCpu = BackendId::kCpu;
// Long enough for the backlog on any machine, and short enough under a sanitizer.
constexpr uint32_t kWidth = 1 << 17;
constexpr uint32_t kSteps = 150;

Var Filled(uint32_t value) {
  const std::vector<uint32_t> values(kWidth, value);
  return Upload(kCpu, Type::kUInt32, kWidth, values.data());
}
Var Constant(uint32_t value) { return trace::Literal(kCpu, Type::kUInt32, value, 1); }

// Not a stencil.
Var Reversal() {
  std::vector<uint32_t> values(kWidth);
  for (uint32_t i = 0; i < kWidth; ++i) values[i] = kWidth - 1 - i;
  return Upload(kCpu, Type::kUInt32, kWidth, values.data());
}

std::vector<uint32_t> Read(const Var& var) {
  std::vector<uint32_t> values(var.width());
  Download(var, values.data());
  return values;
}

// Adds one to each element in each step, in place if it can.
void Count(Var& counts, uint32_t steps = kSteps) {
  const Var index = Reversal();
  for (uint32_t step = 0; step < steps; ++step) {
    counts = trace::Scatter(ReduceOp::kAdd, counts, Constant(1), index, trace::True(kCpu));
    StartFlush({counts});
  }
}

class BacklogTest : public testing::TestWithParam<int> {
 protected:
  BacklogTest() { cpu::SetThreadCount(GetParam()); }
  size_t deferred() const { return BacklogCount() - before_; }

 private:
  size_t before_ = BacklogCount();
};
INSTANTIATE_TEST_SUITE_P(Threads, BacklogTest, testing::Values(2, 5));

TEST_P(BacklogTest, StepsRunInOrderAndInPlace) {
  Var counts = Filled(7);
  const void* memory = BufferOf(counts)->data();
  Count(counts);
  EXPECT_THAT(Read(counts), Each(7 + kSteps));
  EXPECT_GT(deferred(), 0);
  EXPECT_EQ(BufferOf(counts)->data(), memory);
}

TEST_P(BacklogTest, AVersionThatIsKeptOrSharedIsNotOverwritten) {
  Var counts = Filled(0);
  Count(counts, 20);
  const Var kept = counts;
  Count(counts, 20);
  const Ref<Buffer> shared = BufferOf(counts);
  Count(counts, 20);
  EXPECT_THAT(Read(counts), Each(60));
  EXPECT_THAT(Read(kept), Each(20));
  EXPECT_EQ(static_cast<const uint32_t*>(shared->data())[5], 40);
}

TEST_P(BacklogTest, AnIndexOutOfRangeSpoilsOnlyWhatDependsOnIt) {
  const Var index = Reversal();
  Var bad = Filled(1);
  Var good = Filled(1);
  for (uint32_t step = 0; step < kSteps; ++step) {
    const Var offset = trace::Argument(kCpu, Type::kUInt32, step == kSteps / 2 ? 1 : 0);
    const Var moved = Apply(Op::kAdd, index, offset);
    bad = trace::Gather(bad, moved,
                        trace::CheckRange(Access::kGather, moved, kWidth, trace::True(kCpu)));
    good = Apply(Op::kAdd, good, Constant(1));
    StartFlush({bad, good});
  }
  EXPECT_GT(deferred(), 0);
  EXPECT_THROW(Read(bad), Error);
  EXPECT_THAT(Read(good), Each(1 + kSteps));
}

TEST_P(BacklogTest, BorrowedMemoryHasBeenReadOnReturn) {
  std::vector<uint32_t> memory(kWidth);
  const Var index = Reversal();
  Var total = Filled(0);
  for (uint32_t step = 1; step <= kSteps; ++step) {
    std::ranges::fill(memory, step);
    const Var loan = trace::FromBuffer(
        kCpu, Type::kUInt32, kWidth,
        MakeRef<Buffer>(memory.data(), kWidth * sizeof(uint32_t), Buffer::Origin::kBorrowed));
    total = Apply(Op::kAdd, total, trace::Gather(loan, index, trace::True(kCpu)));
    StartFlush({total});
  }
  EXPECT_THAT(Read(total), Each(kSteps * (kSteps + 1) / 2));
  EXPECT_EQ(deferred(), 0);
}

TEST_P(BacklogTest, NothingIsPutOffForAThreadThatReadsAfterEachStepOrBlocks) {
  Var counts = Filled(0);
  FinishBacklog();
  for (uint32_t step = 1; step <= 10; ++step) {
    Count(counts, 1);
    EXPECT_EQ(ReadElement(counts, 3), step);
  }
  const ScopedFlag blocking(Flag::kLaunchBlocking, true);
  Count(counts, 10);
  EXPECT_EQ(deferred(), 0);
}

TEST_P(BacklogTest, InputsThatNobodyHoldsTakeBoundedMemory) {
  constexpr uint32_t kLanes = 1 << 20;
  const std::vector<uint32_t> ones(kLanes, 1);
  const size_t before = cpu::GetCpuBackend().memory_use().live_bytes;
  Var total = Constant(0);
  for (uint32_t step = 0; step < 60; ++step) {
    const Var batch = Upload(kCpu, Type::kUInt32, kLanes, ones.data());
    total = Apply(Op::kDiv, Apply(Op::kAdd, total, batch), batch);
    StartFlush({total});
    ASSERT_LT(cpu::GetCpuBackend().memory_use().live_bytes, before + (size_t{64} << 20));
  }
  EXPECT_EQ(ReadElement(total, 9), 60);
}

TEST_P(BacklogTest, TheTimeOfNarrowArraysDoesNotStandForWideOnes) {
  const Var narrow = Opaque(trace::Literal(kCpu, Type::kUInt32, 3, 2));
  const Var wide = Opaque(trace::Literal(kCpu, Type::kUInt32, 3, 1 << 21));
  Var counts = Filled(0);
  StartFlush({Apply(Op::kNot, narrow)});
  Count(counts, 20);
  const size_t before = deferred();
  const Var result = Apply(Op::kNot, wide);
  StartFlush({result});
  EXPECT_EQ(deferred(), before);
  EXPECT_EQ(ReadElement(result, 9), ~3U);
}

TEST_P(BacklogTest, ThreadsShareItWhileThePoolIsResized) {
  std::vector<Var> counts = {Filled(0), Filled(1), Filled(2)};
  {
    std::vector<std::jthread> threads;
    threads.reserve(counts.size());
    for (Var& each : counts) threads.emplace_back([&each] { Count(each); });
    for (int count = 0; count < 200; ++count) {
      cpu::SetThreadCount(count % 4 + 1);
      std::this_thread::yield();
    }
  }
  for (uint32_t i = 0; i < counts.size(); ++i) EXPECT_THAT(Read(counts[i]), Each(i + kSteps));
}

// TSan does not support threads that start after a fork.
#ifndef __SANITIZE_THREAD__
TEST(BacklogDeathTest, AForkedChildAndItsParentBothGetTheResults) {
  cpu::SetThreadCount(2);
  Var counts = Filled(0);
  Count(counts);
  const auto child = [&] {
    Count(counts);
    std::_Exit(Read(counts) == std::vector(kWidth, 2 * kSteps) ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  EXPECT_THAT(Read(counts), Each(kSteps));
}
#endif

}  // namespace
}  // namespace tracejit::runtime
