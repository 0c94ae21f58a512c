#include "backends/cpu/compiler/layout.h"

#include <algorithm>

#include "backends/cpu/testing/kernel_builder.h"
#include "backends/cpu/testing/sample_kernels.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

constexpr CodeOptions kOptions = {.instructions = InstructionSet::kAvx512,
                                  .has_slow_gathers = false};

TEST(LayoutTest, AFunctionThatIsCalledOftenIsInterleavedAndWhole) {
  const CodeLayout layout = LayOutCode(*samples::SharedFunction(400), kOptions);
  EXPECT_EQ(layout.parts, 4);
  EXPECT_EQ(layout.optimized_depth, 0);
  EXPECT_TRUE(layout.functions[0].pieces.empty());
  EXPECT_LT(LayOutCode(*samples::SharedFunction(1), kOptions).parts, 4);
}

TEST(LayoutTest, AThoroughCompileOptimizesCodeOfAnySize) {
  const samples::Sample kernel = samples::Formula(100'000);
  const CodeLayout quick = LayOutCode(*kernel, kOptions);
  EXPECT_EQ(quick.sizes[1], 0);
  EXPECT_FALSE(quick.is_best);
  const CodeLayout thorough = LayOutCode(*kernel, {.thorough = true});
  EXPECT_EQ(thorough.sizes[0], 0);
  EXPECT_TRUE(thorough.is_best);
  EXPECT_TRUE(LayOutCode(*samples::Axpy(), kOptions).is_best);
}

TEST(LayoutTest, AQuickCompileOptimizesTheLoopsOfALargeKernelAlone) {
  KernelBuilder k;
  ValueId x = k.Input(Type::kFloat32);
  for (int i = 0; i < 5000; ++i) x = k.Apply(Op::kMul, x, x);
  const ValueId left = k.Variable(x);
  k.While([&] { return k.Apply(Op::kLt, k.Float(1), k.Get(left)); },
          [&](ValueId active) { k.Set(left, k.Apply(Op::kSqrt, k.Get(left)), active); });
  k.Output(k.Get(left));
  const CodeLayout layout = LayOutCode(*k.Finish(), kOptions);
  EXPECT_EQ(layout.optimized_depth, 1);
  EXPECT_GT(layout.sizes[0], 4000);
  EXPECT_GT(layout.sizes[1], 0);
}

TEST(LayoutTest, ACompileIsSplitByItsLengthAndTheThreads) {
  for (const int threads : {2, 16, 64}) {
    EXPECT_EQ(ShardCount(5e6, threads), 1);
    EXPECT_EQ(ShardCount(120e6, threads), std::min(threads, 10));
    EXPECT_EQ(ShardCount(10e9, threads), threads);
  }
}

TEST(LayoutTest, CompileTimeFollowsTheDistinctCode) {
  EXPECT_LT(EstimateCompileNanoseconds(*samples::SharedFunction(100), kOptions),
            2 * EstimateCompileNanoseconds(*samples::SharedFunction(10), kOptions));
}

}  // namespace
}  // namespace tracejit::cpu
