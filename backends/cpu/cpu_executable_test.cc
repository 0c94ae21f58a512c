#include "backends/cpu/cpu_executable.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "backends/cpu/testing/harness.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "backends/cpu/testing/sample_kernels.h"
#include "backends/llvm/linker.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using enum Type;

// A kernel with an input, and what the reference makes of it.
class Case {
 public:
  explicit Case(samples::Sample kernel, uint32_t width = 100, DiskCache* cache = nullptr)
      : kernel_(std::move(kernel)),
        data_{width, {UnitFloats(width)}},
        expected_(RunReference(*kernel_, data_)),
        executable_(MakeExecutable(kernel_, TestPool(), cache)) {}

  LaunchReport Check(Tier tier) const {
    LaunchReport report;
    ExpectSame(*kernel_,
               RunKernel(*executable_, *kernel_, data_, {.tier = tier, .report = &report}),
               expected_);
    return report;
  }

  void CheckUntilCompiled() const {
    while (Check(Tier::kAuto).interpreted && !testing::Test::HasFailure()) {
    }
  }

  // Launches often enough to start a background compile.
  void Heat() const {
    for (int i = 0; i < 40; ++i) Check(Tier::kAuto);
  }

 private:
  samples::Sample kernel_;
  LaunchData data_;
  LaunchData expected_;
  std::shared_ptr<Executable> executable_;
};

// Steps a linear congruential generator `last` times.
ValueId StepGenerator(KernelBuilder& k, ValueId seed, ValueId last) {
  const ValueId state = k.Variable(seed);
  const ValueId step = k.Variable(k.Literal(kUInt64, 0));
  k.While([&] { return k.Apply(Op::kLt, k.Get(step), last); },
          [&](ValueId) {
            const ValueId product = k.Apply(Op::kMul, k.UInt(5), k.Get(state));
            k.Set(state, k.Apply(Op::kAdd, product, k.UInt(1)));
            k.Set(step, k.Apply(Op::kAdd, k.Literal(kUInt64, 1), k.Get(step)));
          });
  return k.Get(state);
}

// Steps the generator as often as the argument says. With `scatters`, it first adds one to each
// element of a buffer.
samples::Sample LongLoop(bool scatters, bool in_function) {
  KernelBuilder k;
  const ValueId last = k.Argument(kUInt64);
  const ValueId lane = k.Lane();
  if (scatters) {
    const uint32_t counts = k.AddBuffer(kUInt32, Access::kCombine, ReduceOp::kAdd);
    const ValueId one = k.UInt(1);
    k.Scatter(counts, ReduceOp::kAdd, one, lane, k.Valid());
  }
  if (in_function) {
    KernelBuilder f;
    const ValueId seed = f.Parameter(kUInt32);
    const ValueId steps = f.Parameter(kUInt64, /*uniform=*/true);
    const uint32_t loop = k.AddFunction(f.Return({StepGenerator(f, seed, steps)}));
    k.Output(k.Call(k.function(loop), {loop}, {lane, last})[0]);
  } else {
    k.Output(StepGenerator(k, lane, last));
  }
  return k.Finish();
}

// The parameter says whether the loop is in a function.
class LongLoopTest : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(Places, LongLoopTest, testing::Bool());

TEST(TiersTest, AShortLaunchDoesNotWaitForTheCompiler) {
  const LaunchReport report = Case(samples::Formula(500)).Check(Tier::kAuto);
  EXPECT_TRUE(report.interpreted);
  EXPECT_EQ(report.compile_ms, 0);
}

TEST(TiersTest, ALongLaunchIsCompiledFirst) {
  KernelBuilder k;
  k.Reduce(ReduceOp::kMax, k.Lane());
  const auto kernel = k.Finish();
  LaunchReport report;
  const LaunchData result =
      RunKernel(*MakeExecutable(kernel, TestPool(), nullptr), *kernel, {.width = 1U << 30},
                {.tier = Tier::kAuto, .report = &report});
  EXPECT_EQ(result.buffers[0][0], (1U << 30) - 1);
  EXPECT_FALSE(report.interpreted);
  EXPECT_GT(report.compile_ms, 0);
}

TEST(TiersTest, AFunctionThatIsCalledOftenIsCompiledFirst) {
  const auto kernel = samples::SharedFunction(400);
  constexpr uint32_t kWidth = 1 << 17;
  LaunchReport report;
  RunKernel(*MakeExecutable(kernel, TestPool(), nullptr), *kernel, {kWidth, {UnitFloats(kWidth)}},
            {.tier = Tier::kAuto, .report = &report});
  EXPECT_FALSE(report.interpreted);
}

TEST(TiersTest, AHotKernelEndsUpCompiled) {
  Case(samples::Formula(3000), 1000).CheckUntilCompiled();
  Case(samples::Pendulum(20)).CheckUntilCompiled();
}

// Background work keeps the code of earlier tests for a while.
void WaitUntilNoCodeIsLoaded() {
  while (codegen::LinkedCode::live_bytes() != 0) std::this_thread::yield();
}

TEST(TiersTest, CompilingStartsAsTheFirstLongLaunchEnds) {
  WaitUntilNoCodeIsLoaded();
  const auto kernel = samples::Formula(3000);
  constexpr uint32_t kWidth = 200'000;
  const auto executable = MakeExecutable(kernel, TestPool(), nullptr);
  RunKernel(*executable, *kernel, {kWidth, {UnitFloats(kWidth)}}, {.tier = Tier::kAuto});
  while (codegen::LinkedCode::live_bytes() == 0) std::this_thread::yield();
}

TEST(TiersTest, HotCodeIsCompiledAgainAndKeepsItsResults) {
  WaitUntilNoCodeIsLoaded();
  const Case each(samples::Formula(700), 1000);
  each.Check(Tier::kCompiled);
  const size_t quick = codegen::LinkedCode::live_bytes();
  while (codegen::LinkedCode::live_bytes() <= quick && !testing::Test::HasFailure())
    each.Check(Tier::kCompiled);
  each.Check(Tier::kCompiled);
}

TEST(CodeTest, ItsModulesCompileOnAnyNumberOfThreads) {
  const auto kernel = samples::Formula(12'000);
  const LaunchData data = {100, {UnitFloats(100)}};
  for (const int threads : {2, 16, 64}) {
    ThreadPool pool(threads);
    ExpectSame(*kernel, RunKernel(*MakeExecutable(kernel, pool, nullptr), *kernel, data),
               RunReference(*kernel, data));
  }
}

TEST(TiersTest, AForcedTierIsUsed) {
  const Case each(samples::Polynomial(3));
  EXPECT_FALSE(each.Check(Tier::kCompiled).interpreted);
  EXPECT_TRUE(each.Check(Tier::kInterpreter).interpreted);
  EXPECT_EQ(each.Check(Tier::kCompiled).compile_ms, 0);
}

TEST_P(LongLoopTest, MovesToCompiledCodeAndItsEffectsHappenOnce) {
  const Bits steps = 40000000;
  // After those steps, a state x has become factor * x + offset.
  uint32_t factor = 1;
  uint32_t offset = 0;
  for (Bits i = 0; i < steps; ++i) {
    factor *= 5;
    offset = 5 * offset + 1;
  }
  for (const bool scatters : {false, true}) {
    for (const uint32_t width : {2, 130}) {
      const auto kernel = LongLoop(scatters, GetParam());
      LaunchReport report;
      const LaunchData result = RunKernel(*MakeExecutable(kernel, TestPool(), nullptr), *kernel,
                                          {width, {std::vector<Bits>(width, 7)}, {steps}},
                                          {.tier = Tier::kAuto, .report = &report});
      EXPECT_FALSE(report.interpreted);
      for (uint32_t lane = 0; lane < width; ++lane) {
        ASSERT_EQ(result.buffers.back()[lane], factor * lane + offset);
        ASSERT_TRUE(!scatters || result.buffers[0][lane] == 8);
      }
    }
  }
}

TEST_P(LongLoopTest, AnInterruptEndsARunawayLoopAndLeavesTheKernelUsable) {
  const auto kernel = LongLoop(/*scatters=*/false, GetParam());
  for (const Tier tier : {Tier::kAuto, Tier::kInterpreter, Tier::kCompiled}) {
    const auto executable = MakeExecutable(kernel, TestPool(), nullptr);
    std::atomic<uint8_t> interrupt = 0;
    const std::jthread user([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      interrupt = 1;
    });
    EXPECT_THAT(
        [&] {
          RunKernel(*executable, *kernel, {1000, {}, {~Bits{0}}},
                    {.tier = tier, .interrupt = &interrupt});
        },
        testing::Throws<Error>(testing::Property(&Error::kind, ErrorKind::kInterrupt)));
    EXPECT_EQ(RunKernel(*executable, *kernel, {2, {}, {1}}, {tier}).buffers[0],
              (std::vector<Bits>{1, 6}));
  }
}

TEST(TiersTest, ManyThreadsShareOneKernel) {
  const Case shared(samples::Formula(200), 5000);
  std::vector<std::jthread> threads;
  for (const Tier tier : {Tier::kAuto, Tier::kCompiled, Tier::kInterpreter, Tier::kCompiled}) {
    threads.emplace_back([&shared, tier] {
      shared.Check(tier);
      Case(samples::Polynomial(4)).Check(tier);
      shared.CheckUntilCompiled();
    });
  }
}

TEST(CodeTest, OutputsThatBypassTheCacheAreWhole) {
  KernelBuilder k;
  const ValueId lane = k.Lane();
  for (const Type type : {kUInt8, kFloat32, kUInt64}) k.Output(k.Convert(type, lane));
  ExpectAllMatchReference(k.Finish(), {{.width = 2600001}});
}

TEST(CodeTest, IsFreedWithItsExecutable) {
  const size_t before = codegen::LinkedCode::live_bytes();
  {
    const Case each(samples::Polynomial(5));
    each.Check(Tier::kCompiled);
    EXPECT_GT(codegen::LinkedCode::live_bytes(), before);
  }
  EXPECT_EQ(codegen::LinkedCode::live_bytes(), before);
}

TEST(CodeTest, HasAListing) {
  EXPECT_THAT(MakeExecutable(samples::Axpy(), TestPool(), nullptr)->Source(),
              testing::HasSubstr("llvm.fma"));
}

TEST(CodeTest, ComesFromTheDiskCacheUnlessThatIsDamaged) {
  const std::string folder = testing::TempDir() + "code_cache";
  DiskCache cache(folder);
  cache.Clear();
  const auto from_disk = [&](int steps) {
    return Case(samples::Polynomial(steps), 100, &cache).Check(Tier::kCompiled).from_disk;
  };
  EXPECT_FALSE(from_disk(6));
  EXPECT_TRUE(from_disk(6));
  EXPECT_FALSE(from_disk(7));
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::fstream(entry.path()).seekp(300) << "damage";
  }
  EXPECT_FALSE(from_disk(6));
  EXPECT_TRUE(from_disk(6));
}

// ThreadSanitizer cannot start threads in the child of a process that has some.
#ifndef __SANITIZE_THREAD__
TEST(ProcessTest, AForkedChildFinishesTheCompileThatItsParentBegan) {
  const Case each(samples::Formula(8000), 2000);
  each.Heat();
  const pid_t child = fork();
  if (child == 0) {
    each.CheckUntilCompiled();
    Case(samples::Polynomial(8)).Check(Tier::kCompiled);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  each.CheckUntilCompiled();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

TEST(ProcessDeathTest, ExitIsQuietWithACompileUnderWay) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const int delay_ms : {0, 3, 20, 60}) {
    EXPECT_EXIT(
        {
          const Case each(samples::Formula(8000), 2000);
          each.Heat();
          std::this_thread::sleep_for(std::chrono::milliseconds(delay_ms));
          std::exit(0);
        },
        testing::ExitedWithCode(0), "^$");
  }
}

}  // namespace
}  // namespace tracejit::cpu
