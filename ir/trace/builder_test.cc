#include "ir/trace/builder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/base/scalar.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"
#include "ir/trace/reindex.h"

namespace tracejit::trace {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr BackendId kCpu = BackendId::kCpu;

Var Ramp(uint32_t width) { return Cast(Lanes(kCpu, width), Type::kFloat32); }
Var Index(uint32_t value) { return Literal(kCpu, Type::kUInt32, value); }

TEST(BuilderTest, LiteralsFoldAndKeepTheWiderWidth) {
  const Var sum = Apply(Op::kAdd, Literal(kCpu, Type::kUInt32, 2, 5), Index(3));
  EXPECT_TRUE(sum.Is(5));
  EXPECT_EQ(sum.width(), 5);
}

TEST(BuilderTest, OnlyFastMathTakesAProductWithZeroForZero) {
  const Var x = Ramp(4);
  EXPECT_TRUE(Apply(Op::kMul, x, LiteralLike(x, 0)).Is(0));
  const ScopedFlag exact(Flag::kFastMath, false);
  EXPECT_FALSE(Apply(Op::kMul, x, LiteralLike(x, 0)).is_literal());
  EXPECT_EQ(Apply(Op::kMul, x, LiteralLike(x, 1)), x);
}

TEST(BuilderTest, MismatchedOperandsAreNamed) {
  EXPECT_THAT([] { Apply(Op::kAdd, Ramp(3), Ramp(4)); },
              ThrowsMessage<Error>(HasSubstr("3 and 4")));
  EXPECT_THAT([] { Apply(Op::kAdd, Ramp(3), Index(1)); },
              ThrowsMessage<Error>(HasSubstr("Float32 and UInt32")));
  EXPECT_THAT([] { Apply(Op::kAdd, Index(1), Literal(BackendId::kCuda, Type::kUInt32, 1)); },
              ThrowsMessage<Error>(HasSubstr("llvm and cuda")));
  EXPECT_THAT([] { Apply(Op::kSqrt, Index(4)); }, ThrowsMessage<Error>(HasSubstr("sqrt")));
}

TEST(MemoryTest, AGatherFromAFormulaIsTheFormulaAtTheIndex) {
  const Var squares = Apply(Op::kMul, Ramp(100), Ramp(100));
  EXPECT_TRUE(Gather(squares, Index(7), True(kCpu)).Is(FromDouble(Type::kFloat32, 49)));
}

TEST(MemoryTest, OnlyAStridedIndexIsKnownToBeOneToOne) {
  const Var lane = Lanes(kCpu, 1000);
  EXPECT_TRUE(IsOneToOne(Apply(Op::kAdd, Apply(Op::kMul, lane, Index(3)), Index(2))));
  EXPECT_FALSE(IsOneToOne(Apply(Op::kMod, lane, Index(3))));
  EXPECT_FALSE(IsOneToOne(Apply(Op::kMul, lane, Index(1U << 31))));
}

TEST(RangeCheckTest, AnIndexThatIsSureToFailRaisesAtOnce) {
  EXPECT_THAT([] { CheckRange(Access::kGather, Index(12), 8, True(kCpu)); },
              ThrowsMessage<Error>(HasSubstr("index 12 is out of range for an array of size 8")));
}

TEST(RangeCheckTest, AWideIndexDoesNotWrapIntoRange) {
  EXPECT_TRUE(ToIndex(Literal(kCpu, Type::kUInt64, uint64_t{1} << 32)).Is(0xffffffff));
}

}  // namespace
}  // namespace tracejit::trace
