#include <cstdint>
#include <vector>

#include "backends/cpu/cpu_executable.h"
#include "backends/cpu/testing/harness.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

using enum Type;

constexpr uint32_t kWidth = 3 * 100'001;
constexpr uint32_t kTargets = 3;

// Adds 0.3 to three elements in turn, in each of the ways that the code tells apart.
std::shared_ptr<const Kernel> Splat() {
  KernelBuilder k;
  const ValueId index = k.Apply(Op::kMod, k.Lane(), k.UInt(3));
  const auto scatter = [&](ValueId at, ValueId mask, uint8_t mode) {
    k.Scatter(k.AddBuffer(kFloat32, BufferUse::Access::kCombine, ReduceOp::kAdd), ReduceOp::kAdd,
              k.Float(0.3), at, mask, mode);
  };
  scatter(index, k.Valid(), 0);
  scatter(index, k.Valid(), kStructured);
  scatter(k.UInt(0), k.Apply(Op::kAnd, k.Valid(), k.Apply(Op::kEq, index, k.UInt(0))), 0);
  return k.Finish();
}

std::vector<LaunchData> RunEverywhere(bool deterministic) {
  const auto kernel = Splat();
  const LaunchData data = {kWidth, std::vector(kTargets, std::vector<Bits>(3))};
  std::vector<LaunchData> results;
  for (const InstructionSet instructions : InstructionSets()) {
    const auto executable = MakeExecutable(kernel, TestPool(), nullptr, {instructions});
    for (const Tier tier : {Tier::kInterpreter, Tier::kCompiled}) {
      results.push_back(RunKernel(*executable, *kernel, data, {tier, deterministic}));
    }
  }
  return results;
}

TEST(BlockedSumTest, ManyEqualTermsKeepTheirMean) {
  for (const bool deterministic : {false, true}) {
    for (const LaunchData& result : RunEverywhere(deterministic)) {
      // A plain sum gives 30028.2.
      for (const auto& target : result.buffers) {
        EXPECT_NEAR(ToDouble(kFloat32, target[0]), 30000.3, 1);
      }
    }
  }
}

TEST(BlockedSumTest, OrderedBlocksDependOnNeitherTheTierNorTheHost) {
  const std::vector<LaunchData> results = RunEverywhere(/*deterministic=*/true);
  for (const LaunchData& result : results) EXPECT_EQ(result.buffers, results[0].buffers);
}

}  // namespace
}  // namespace tracejit::cpu
