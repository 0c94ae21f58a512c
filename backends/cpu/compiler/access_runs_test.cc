#include "backends/cpu/compiler/access_runs.h"

#include <vector>

#include "backends/cpu/testing/kernel_builder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using testing::ElementsAre;
using enum Type;

class AccessRunsTest : public testing::Test {
 protected:
  ValueId At(uint32_t offset) { return k_.Apply(Op::kAdd, index_, k_.UInt(offset)); }
  void Write(uint32_t buffer, ReduceOp op, uint32_t offset) {
    k_.Scatter(buffer, op, index_, At(offset), mask_);
  }

  std::vector<size_t> Lengths(bool may_reorder = true) const {
    std::vector<size_t> lengths;
    for (const AccessRun& run : FindAccessRuns(*k_.Finish(), {}, {}, may_reorder)) {
      lengths.push_back(run.members.size());
    }
    return lengths;
  }

  KernelBuilder k_;
  const ValueId index_ = k_.Input(kUInt32);
  const ValueId mask_ = k_.Input(kBool);
};

TEST_F(AccessRunsTest, NeighboursInAnyOrderFormRunsOfUpToSixteenBytes) {
  const uint32_t floats = k_.AddBuffer(kFloat32, Access::kRead);
  const uint32_t doubles = k_.AddBuffer(kFloat64, Access::kRead);
  for (const uint32_t offset : {2, 0, 3, 1, 4, 5, 7}) k_.Gather(floats, At(offset), mask_);
  for (const uint32_t offset : {0, 1, 2}) k_.Gather(doubles, At(offset), mask_);
  EXPECT_THAT(Lengths(), ElementsAre(4, 2, 1, 2, 1));
}

TEST_F(AccessRunsTest, AnotherMaskOrBlockStartsAnotherRun) {
  const uint32_t table = k_.AddBuffer(kFloat32, Access::kRead);
  k_.Gather(table, At(0), mask_);
  k_.Gather(table, At(1), k_.Valid());
  k_.If(mask_, [&] { k_.Gather(table, At(1), mask_); });
  EXPECT_THAT(Lengths(), ElementsAre(1, 1, 1));
}

TEST_F(AccessRunsTest, MasksMayDifferByRangeChecksUntilAResultIsUsed) {
  const uint32_t table = k_.AddBuffer(kFloat32, Access::kRead);
  const ValueId size = k_.Argument(kUInt32);
  for (const uint32_t offset : {0, 1, 2, 3}) {
    const ValueId index = At(offset);
    const ValueId element =
        k_.Gather(table, index, k_.Apply(Op::kAnd, mask_, k_.Apply(Op::kLt, index, size)));
    if (offset == 2) k_.Output(element);
  }
  EXPECT_THAT(Lengths(), ElementsAre(3, 1));
}

TEST_F(AccessRunsTest, ShiftedLoadsOfAStencilStayApart) {
  const uint32_t table = k_.AddBuffer(kFloat32, Access::kRead);
  const ValueId lane = k_.Lane();
  for (const ValueId first : {lane, k_.Apply(Op::kMul, lane, k_.UInt(2))}) {
    for (const uint32_t offset : {0, 1}) {
      k_.Gather(table, k_.Apply(Op::kAdd, first, k_.UInt(offset)), mask_, kStructured);
    }
  }
  EXPECT_THAT(Lengths(), ElementsAre(1, 1, 2));
}

TEST_F(AccessRunsTest, AWriteIsNotPutOffPastAReadOfItsArray) {
  const uint32_t array = k_.AddBuffer(kUInt32, Access::kUpdate);
  Write(array, ReduceOp::kNone, 0);
  Write(array, ReduceOp::kNone, 1);
  k_.Gather(array, At(1), mask_);
  k_.Gather(array, At(2), mask_);
  Write(array, ReduceOp::kNone, 2);
  EXPECT_THAT(Lengths(), ElementsAre(2, 1, 1, 1));
}

TEST_F(AccessRunsTest, OrderedScattersStayApart) {
  const uint32_t sums = k_.AddBuffer(kUInt32, Access::kCombine, ReduceOp::kAdd);
  for (const uint32_t offset : {1, 0, 1}) Write(sums, ReduceOp::kAdd, offset);
  EXPECT_THAT(Lengths(), ElementsAre(2, 1));
  EXPECT_THAT(Lengths(/*may_reorder=*/false), ElementsAre(1, 1, 1));
}

}  // namespace
}  // namespace tracejit::cpu
