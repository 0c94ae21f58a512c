// Real launches on pools of many threads, against the reference and against one thread.

#include "backends/cpu/launcher.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "backends/cpu/cpu_executable.h"
#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/testing/harness.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "backends/cpu/work_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using SharedKernel = std::shared_ptr<const Kernel>;
using enum Type;

constexpr Tier kTiers[] = {Tier::kInterpreter, Tier::kCompiled};

// 3 * `steps` operations that mix the bits of `x`.
ValueId Scramble(KernelBuilder& k, ValueId x, int steps) {
  for (int i = 0; i < steps; ++i) {
    x = k.Apply(Op::kMul, x, k.UInt(0x9e3779b9));
    x = k.Apply(Op::kXor, x, k.Apply(Op::kShr, x, k.UInt(15)));
  }
  return x;
}

// Adds each lane's input to three buffers of `size` floats, as often as the argument says: at
// random places under a mask, at consecutive places, and at one place.
SharedKernel RepeatedSplat(uint32_t size) {
  KernelBuilder k;
  const ValueId last = k.Argument(kUInt32);
  const ValueId value = k.Input(kFloat32);
  std::vector<uint32_t> targets(3);
  for (uint32_t& target : targets) target = k.AddBuffer(kFloat32, Access::kCombine, ReduceOp::kAdd);
  const ValueId step = k.Variable(k.UInt(0));
  k.While([&] { return k.Apply(Op::kLt, k.Get(step), last); },
          [&](ValueId) {
            const ValueId place = k.Apply(Op::kAdd, k.Lane(), k.Get(step));
            const ValueId hash = Scramble(k, place, 60);
            const ValueId mask =
                k.Apply(Op::kAnd, k.Valid(), k.Apply(Op::kLt, hash, k.UInt(3U << 30)));
            const auto wrap = [&](ValueId index) { return k.Apply(Op::kMod, index, k.UInt(size)); };
            k.Scatter(targets[0], ReduceOp::kAdd, value, wrap(hash), mask);
            k.Scatter(targets[1], ReduceOp::kAdd, value, wrap(place), k.Valid(), kStructured);
            k.Scatter(targets[2], ReduceOp::kAdd, value, wrap(k.Get(step)), mask);
            k.Set(step, k.Apply(Op::kAdd, k.Get(step), k.UInt(1)));
          });
  return k.Finish();
}

LaunchData SplatData(uint32_t width, uint32_t size, uint32_t steps, double mean) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal(mean);
  LaunchData data = {width, std::vector(4, std::vector<Bits>(size)), {steps}};
  data.buffers[0].resize(width);
  for (Bits& value : data.buffers[0]) value = FromDouble(kFloat32, normal(random));
  return data;
}

// What the launcher chooses for the compiled code of a kernel, while its loops are as assumed.
WorkSplit SplitOf(const Kernel& kernel, const LaunchData& data, int threads, bool ordered) {
  const KernelProfile profile(kernel);
  std::vector<TargetLoad> targets;
  for (const uint32_t slot : profile.targets) {
    const BufferUse& use = kernel.buffers[slot];
    targets.push_back(
        {use, data.buffers[slot].size() * SizeOf(use.type), profile.cost.updates[slot]});
  }
  return SplitWork({.width = data.width,
                    .chunk_lanes = profile.chunk_lanes,
                    .lane_ns = profile.cost.compiled_lane_ns,
                    .has_loops = profile.has_loops,
                    .ordered = ordered,
                    .targets = targets},
                   threads);
}

class LauncherTest : public testing::Test {
 protected:
  // Runs `check` for each pool size, tier and instruction set. Each kernel is compiled once.
  template <typename Check>
  void Everywhere(const SharedKernel& kernel, Check check) {
    for (const InstructionSet instructions : InstructionSets()) {
      const auto executable = MakeExecutable(kernel, pool_, nullptr, {instructions});
      for (const int threads : {2, 16, 64}) {
        pool_.Resize(threads);
        for (const Tier tier : kTiers) {
          SCOPED_TRACE(testing::Message()
                       << threads << " threads, tier " << static_cast<int>(tier));
          check(*executable, tier);
        }
      }
    }
  }

  LaunchData RunOnOneThread(const SharedKernel& kernel, const LaunchData& data) {
    pool_.Resize(1);
    return RunKernel(*MakeExecutable(kernel, pool_, nullptr), *kernel, data,
                     {Tier::kInterpreter, /*deterministic=*/true});
  }

  ThreadPool pool_;
};

TEST_F(LauncherTest, CopiesBinsAndAtomicsTakeEachTermOnce) {
  constexpr uint32_t kLarge = 3 << 20;
  KernelBuilder k;
  const ValueId hash = Scramble(k, k.Lane(), 200);
  const ValueId mask = k.Apply(Op::kAnd, k.Valid(), k.Apply(Op::kLt, hash, k.UInt(3U << 30)));
  LaunchData data = {.width = 400'001};
  const auto scatter = [&](Type type, Access access, ReduceOp op, uint32_t size) {
    const ValueId value = k.Convert(type, k.Apply(Op::kAnd, hash, k.UInt(7)));
    const ValueId index = k.Apply(Op::kMod, k.Apply(Op::kShr, hash, k.UInt(13)), k.UInt(size));
    k.Scatter(k.AddBuffer(type, access, access == Access::kUpdate ? ReduceOp::kNone : op), op,
              value, index, mask);
    data.buffers.emplace_back(size, FromInt(type, 2));
  };
  scatter(kFloat32, Access::kCombine, ReduceOp::kAdd, 100);
  scatter(kFloat32, Access::kCombine, ReduceOp::kAdd, kLarge);
  scatter(kInt64, Access::kCombine, ReduceOp::kMax, kLarge / 2);
  scatter(kFloat64, Access::kUpdate, ReduceOp::kAdd, 100);
  const SharedKernel kernel = k.Finish();
  const LaunchData expected = RunOnOneThread(kernel, data);
  Everywhere(kernel, [&](Executable& executable, Tier tier) {
    EXPECT_THAT(
        SplitOf(*kernel, data, pool_.thread_count(), /*ordered=*/false).sharing,
        testing::ElementsAre(Sharing::kCopies, Sharing::kBins, Sharing::kBins, Sharing::kAtomics));
    EXPECT_TRUE(RunKernel(executable, *kernel, data, {tier}).buffers == expected.buffers);
  });
}

TEST_F(LauncherTest, OrderedSumsHaveTheBitsOfOneThread) {
  const SharedKernel kernel = RepeatedSplat(50);
  // Sums that cancel, sums that grow, and tasks that outgrow their logs.
  const std::vector<LaunchData> launches = {
      SplatData(20'003, 50, 3, 0), SplatData(20'003, 50, 3, 1), SplatData(1000, 50, 3000, 1)};
  std::vector<LaunchData> expected;
  for (const LaunchData& data : launches) {
    expected.push_back(RunOnOneThread(kernel, data));
    EXPECT_THAT(SplitOf(*kernel, data, 16, /*ordered=*/true).sharing,
                testing::ElementsAre(Sharing::kLogs, Sharing::kLogs, Sharing::kLogs));
  }
  Everywhere(kernel, [&](Executable& executable, Tier tier) {
    for (size_t i = 0; i < launches.size(); ++i) {
      EXPECT_EQ(RunKernel(executable, *kernel, launches[i], {tier, true}).buffers,
                expected[i].buffers);
    }
  });
}

TEST_F(LauncherTest, ACheapOrderedScatterIsReplayedInBinsWithTheBitsOfOneThread) {
  constexpr uint32_t kSize = 1 << 19;
  KernelBuilder k;
  const ValueId value = k.Input(kFloat32);
  const ValueId index = k.Apply(Op::kAnd, Scramble(k, k.Lane(), 2), k.UInt(0x7c101));
  k.Scatter(k.AddBuffer(kFloat32, Access::kCombine, ReduceOp::kAdd), ReduceOp::kAdd, value, index,
            k.Valid());
  const SharedKernel kernel = k.Finish();
  std::vector<LaunchData> launches;
  std::vector<LaunchData> expected;
  for (const double mean : {0, 1}) {
    launches.push_back(SplatData(400'003, kSize, 0, mean));
    launches.back().buffers.resize(2);
    expected.push_back(RunOnOneThread(kernel, launches.back()));
  }
  EXPECT_TRUE(SplitOf(*kernel, launches[0], 16, /*ordered=*/true).has(Sharing::kBinnedLogs));
  Everywhere(kernel, [&](Executable& executable, Tier tier) {
    for (size_t i = 0; i < launches.size(); ++i) {
      EXPECT_TRUE(RunKernel(executable, *kernel, launches[i], {tier, true}).buffers ==
                  expected[i].buffers);
    }
  });
}

TEST_F(LauncherTest, AnInterruptReleasesTheTasksThatWaitForTheirTurn) {
  const SharedKernel kernel = RepeatedSplat(50);
  pool_.Resize(16);
  for (const Tier tier : kTiers) {
    std::atomic<uint8_t> interrupt = 0;
    const std::jthread user([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      interrupt = 1;
    });
    EXPECT_THAT(
        [&] {
          RunKernel(*MakeExecutable(kernel, pool_, nullptr), *kernel, SplatData(5000, 50, ~0U, 0),
                    {tier, true, &interrupt});
        },
        testing::Throws<Error>(testing::Property(&Error::kind, ErrorKind::kInterrupt)));
  }
}

TEST_F(LauncherTest, AnOrderedLaunchEndsIfItsEngineThrowsOrGivesUp) {
  const SharedKernel kernel = RepeatedSplat(50);
  const Ref<Buffer> buffer = Allocator::Get().Allocate(kFloat32, 1 << 16);
  const std::vector<Buffer*> buffers(4, buffer.get());
  const std::vector<Bits> arguments(1);
  const std::atomic<uint8_t> interrupt = 0;
  const Launch launch = {.width = 1 << 16,
                         .buffers = buffers,
                         .arguments = arguments,
                         .deterministic = true,
                         .interrupt = &interrupt};
  pool_.Resize(16);
  const auto run = [&](bool throws) {
    const auto fail_once = [&](const KernelCall& call) {
      if (call.begin != 0) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      if (throws) throw std::domain_error("bad");
      return false;
    };
    return RunLaunch(*kernel, KernelProfile(*kernel), launch, {0, 1000, 1, fail_once}, pool_);
  };
  EXPECT_EQ(run(false), 0);
  EXPECT_THROW(run(true), std::domain_error);
}

TEST_F(LauncherTest, AHeavyReductionOverFewLanesIsSharedAndRepeatable) {
  KernelBuilder k;
  k.Reduce(ReduceOp::kAdd, k.Apply(Op::kSelect, k.Valid(),
                                   k.Convert(kFloat32, Scramble(k, k.Lane(), 600)), k.Float(0)));
  const SharedKernel kernel = k.Finish();
  const LaunchData data = {.width = 3001};
  EXPECT_GT(SplitOf(*kernel, data, 64, /*ordered=*/false).workers, 3);
  const LaunchData expected = RunReference(*kernel, data);
  Everywhere(kernel, [&](Executable& executable, Tier tier) {
    ExpectSame(*kernel, RunKernel(executable, *kernel, data, {tier}), expected);
  });
}

TEST_F(LauncherTest, OrderedLaunchesFromSeveralThreadsShareThePool) {
  const SharedKernel kernel = RepeatedSplat(50);
  const LaunchData data = SplatData(20'003, 50, 3, 1);
  const LaunchData expected = RunOnOneThread(kernel, data);
  pool_.Resize(16);
  const auto executable = MakeExecutable(kernel, pool_, nullptr);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (const Tier tier : {Tier::kAuto, Tier::kInterpreter, Tier::kCompiled, Tier::kAuto}) {
        EXPECT_EQ(RunKernel(*executable, *kernel, data, {tier, true}).buffers, expected.buffers);
      }
    });
  }
}

}  // namespace
}  // namespace tracejit::cpu
