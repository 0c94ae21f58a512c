#include "backends/cpu/compiler/layout.h"

#include "backends/cpu/testing/sample_kernels.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

constexpr CodeOptions kOptions = {InstructionSet::kAvx512};

TEST(LayoutTest, AFunctionThatIsCalledOftenIsInterleavedAndWhole) {
  const CodeLayout layout = LayOutCode(*samples::SharedFunction(400), kOptions);
  EXPECT_EQ(layout.parts, 4);
  EXPECT_TRUE(layout.optimize);
  EXPECT_TRUE(layout.functions[0].pieces.empty());
  EXPECT_LT(LayOutCode(*samples::SharedFunction(1), kOptions).parts, 4);
}

TEST(LayoutTest, CompileTimeFollowsTheDistinctCode) {
  EXPECT_LT(EstimateCompileNanoseconds(*samples::SharedFunction(100), kOptions),
            2 * EstimateCompileNanoseconds(*samples::SharedFunction(10), kOptions));
}

}  // namespace
}  // namespace tracejit::cpu
