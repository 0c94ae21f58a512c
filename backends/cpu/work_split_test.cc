#include "backends/cpu/work_split.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using testing::ElementsAre;

constexpr size_t kMiB = size_t{1} << 20;
constexpr BufferUse kFloatSum = {Type::kFloat32, Access::kCombine, ReduceOp::kAdd};
constexpr BufferUse kIntegerSum = {Type::kUInt32, Access::kCombine, ReduceOp::kAdd};
constexpr BufferUse kCounter = {Type::kUInt32, Access::kUpdate};

// The parameter is the number of threads.
class WorkSplitTest : public testing::TestWithParam<int> {
 protected:
  static WorkSplit Split(LaunchLoad load, const std::vector<TargetLoad>& targets = {}) {
    load.targets = targets;
    return SplitWork(load, GetParam());
  }
  static size_t TaskLanes(const LaunchLoad& load) {
    return Split(load).task_chunks * load.chunk_lanes;
  }
};
INSTANTIATE_TEST_SUITE_P(Threads, WorkSplitTest, testing::Values(2, 16, 64));

TEST_P(WorkSplitTest, ACheapOrEmptyLaunchStaysOnOneThread) {
  EXPECT_EQ(Split({.width = 10'000, .chunk_lanes = 1024, .lane_ns = 0.3}).workers, 1);
  EXPECT_EQ(Split({.width = 0, .chunk_lanes = 1024, .lane_ns = 100}).workers, 1);
  EXPECT_EQ(Split({.width = 1 << 20, .chunk_lanes = 1024, .lane_ns = 0}).workers, 1);
  EXPECT_EQ(Split({.width = 64, .chunk_lanes = 64, .lane_ns = 1e9}).workers, 1);
}

TEST_P(WorkSplitTest, AHeavyKernelOnFewLanesUsesEveryThread) {
  const LaunchLoad load = {.width = 4096, .chunk_lanes = 64, .lane_ns = 500};
  EXPECT_EQ(Split(load).workers, GetParam());
  EXPECT_EQ(TaskLanes(load), std::max(64, 4096 / 4 / GetParam()));
}

TEST_P(WorkSplitTest, TasksWidenToAGroupWhileEachWorkerKeepsFour) {
  LaunchLoad load = {.chunk_lanes = 64, .lane_ns = 1000, .has_loops = true};
  load.width = GetParam() * 4 * 512;
  EXPECT_EQ(TaskLanes(load), 64);
  load.group_lanes = 512;
  EXPECT_EQ(TaskLanes(load), 512);
  load.width /= 2;
  EXPECT_EQ(TaskLanes(load), 256);
  load.width *= 8;
  EXPECT_EQ(TaskLanes(load), 512);
}

TEST_P(WorkSplitTest, SmallTargetsAreCopied) {
  const WorkSplit histogram =
      Split({.width = 1 << 23, .chunk_lanes = 1024, .lane_ns = 1}, {{kFloatSum, 1024, 1}});
  EXPECT_EQ(histogram.workers, GetParam());
  EXPECT_THAT(histogram.sharing, ElementsAre(Sharing::kCopies));
  // 32 updates for each element are enough, however many workers share them.
  const WorkSplit texture =
      Split({.width = 1 << 21, .chunk_lanes = 1024, .lane_ns = 5}, {{kFloatSum, kMiB, 4}});
  EXPECT_EQ(texture.workers, GetParam());
  EXPECT_THAT(texture.sharing, ElementsAre(Sharing::kCopies));
}

TEST_P(WorkSplitTest, ABusyVolumeIsCopiedForFewWorkersAndBinnedForMany) {
  const WorkSplit split =
      Split({.width = 9216, .chunk_lanes = 64, .lane_ns = 8000, .has_loops = true},
            {{kFloatSum, 14 * kMiB, 3000}});
  EXPECT_EQ(split.workers, GetParam());
  EXPECT_THAT(split.sharing, ElementsAre(GetParam() < 64 ? Sharing::kCopies : Sharing::kBins));
}

TEST_P(WorkSplitTest, ALargeTargetIsBinnedUnlessItTakesFewTerms) {
  const LaunchLoad load = {.width = 1 << 20, .chunk_lanes = 64, .lane_ns = 50};
  const WorkSplit split = Split(load, {{kFloatSum, 1024 * kMiB, 8}, {kFloatSum, 64 * kMiB, 1e-4}});
  EXPECT_EQ(split.workers, GetParam());
  EXPECT_THAT(split.sharing, ElementsAre(Sharing::kBins, Sharing::kAtomics));
  EXPECT_GE(split.bins, 4 * GetParam());
  EXPECT_TRUE(std::has_single_bit(split.bins));
}

TEST_P(WorkSplitTest, CopiesOfAllTargetsShareOneLimit) {
  const std::vector<TargetLoad> targets(300, {kFloatSum, kMiB, 100});
  const WorkSplit split = Split({.width = 1 << 24, .chunk_lanes = 64, .lane_ns = 1e5}, targets);
  EXPECT_EQ(std::ranges::count(split.sharing, Sharing::kCopies), 256 / (GetParam() - 1));
  EXPECT_EQ(std::ranges::count(split.sharing, Sharing::kAtomics), 0);
  EXPECT_LE(std::ranges::count(split.sharing, Sharing::kBins) * split.worker_bin_bytes, kMiB);
}

TEST_P(WorkSplitTest, ATargetThatIsReadBackTakesAtomicsOrOneOrderedThread) {
  LaunchLoad load = {.width = 1 << 20, .chunk_lanes = 64, .lane_ns = 50};
  EXPECT_THAT(Split(load, {{kCounter, 4, 1}}).sharing, ElementsAre(Sharing::kAtomics));
  load.ordered = true;
  EXPECT_EQ(Split(load, {{kFloatSum, 4, 1}, {kCounter, 4, 1}}).workers, 1);
}

TEST_P(WorkSplitTest, OrderedFloatsAreLoggedInBoundedMemory) {
  for (const bool has_loops : {false, true}) {
    const WorkSplit split = Split({.width = 1 << 24,
                                   .chunk_lanes = 64,
                                   .lane_ns = 1e7,
                                   .has_loops = has_loops,
                                   .ordered = true},
                                  {{kFloatSum, 4, 1e5}, {kIntegerSum, 4, 1}, {kFloatSum, 4, 1}});
    EXPECT_EQ(split.workers, GetParam());
    EXPECT_THAT(split.sharing, ElementsAre(Sharing::kLogs, Sharing::kCopies, Sharing::kLogs));
    EXPECT_EQ(split.task_chunks, 1);
    EXPECT_GT(split.logs, split.workers);
    EXPECT_LE(2 * split.logs * split.log_bytes, 16 * kMiB * split.workers);
  }
}

TEST_P(WorkSplitTest, AnOrderedLaunchIsSharedUnlessItIsLittleMoreThanItsReplay) {
  const LaunchLoad histogram = {
      .width = 1 << 23, .chunk_lanes = 1024, .lane_ns = 0.72, .ordered = true};
  EXPECT_EQ(Split(histogram, {{kFloatSum, 1024, 1}}).workers, 1);
  const LaunchLoad volume = {
      .width = 9216, .chunk_lanes = 64, .lane_ns = 4500, .has_loops = true, .ordered = true};
  EXPECT_EQ(Split(volume, {{kFloatSum, 14 * kMiB, 3200}}).workers, GetParam());
}

TEST_P(WorkSplitTest, LogsGetBinsOnceOneThreadCannotReplayThemAll) {
  const LaunchLoad load = {.width = 1 << 24, .chunk_lanes = 1024, .lane_ns = 12, .ordered = true};
  const WorkSplit large = Split(load, {{kFloatSum, 64 * kMiB, 1}});
  EXPECT_EQ(large.workers, GetParam());
  EXPECT_THAT(large.sharing, ElementsAre(GetParam() == 2 ? Sharing::kLogs : Sharing::kBinnedLogs));
  // One range cannot be shared out, so more workers would only wait.
  const WorkSplit small = Split(load, {{kFloatSum, 64, 1}});
  EXPECT_EQ(small.workers, std::min(GetParam(), 16));
  EXPECT_THAT(small.sharing, ElementsAre(Sharing::kLogs));
}

}  // namespace
}  // namespace tracejit::cpu
