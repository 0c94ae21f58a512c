#include "ir/kernel/packed_access.h"

#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/kernel/block_sums.h"

namespace tracejit {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Access = BufferUse::Access;
using enum Type;

class PackedAccessTest : public testing::Test {
 protected:
  static constexpr uint32_t kRead = 0;
  static constexpr uint32_t kUpdated = 1;
  static constexpr uint32_t kSum = 2;

  ValueId Emit(Op op, Type type, std::vector<ValueId> x = {}, uint64_t imm = 0, uint8_t mode = 0) {
    x.resize(4, kNoValue);
    kernel_.code.push_back({op, type, op == Op::kLiteral, mode, {x[0], x[1], x[2], x[3]}, imm});
    return kernel_.code.size() - 1;
  }
  ValueId With(Op op, ValueId x, uint32_t number) {
    return Emit(op, kUInt32,
                {x, Emit(Op::kSplat, kUInt32, {Emit(Op::kLiteral, kUInt32, {}, number)})});
  }
  ValueId Gather(uint32_t slot, ValueId base, uint32_t offset) {
    return Emit(Op::kGather, kFloat32, {With(Op::kAdd, base, offset), mask_}, slot);
  }
  ValueId Scatter(uint32_t slot, ValueId base, uint32_t offset) {
    return Emit(Op::kScatter, kFloat32, {term_, With(Op::kAdd, base, offset), mask_}, slot,
                static_cast<uint8_t>(ReduceOp::kAdd));
  }
  std::vector<PackedAccess> Find() const {
    Verify(kernel_);
    return FindPackedAccesses(kernel_, kernel_.buffers);
  }

  Kernel kernel_ = {.buffers = {{kFloat32, Access::kRead},
                                {kFloat32, Access::kUpdate},
                                {kFloat32, Access::kCombine, ReduceOp::kAdd}}};
  ValueId mask_ = Emit(Op::kValid, kBool);
  ValueId lane_ = Emit(Op::kLane, kUInt32);
  ValueId term_ = Emit(Op::kCast, kFloat32, {lane_});
};

TEST_F(PackedAccessTest, GathersAreDoneAtTheEarliestOfThem) {
  const ValueId base = With(Op::kMul, lane_, 12);
  const ValueId second = Gather(kRead, base, 3);
  const ValueId first = Gather(kRead, base, 2);
  Gather(kRead, base, 5);
  const std::vector<PackedAccess> found = Find();
  ASSERT_EQ(found.size(), 1);
  EXPECT_THAT(found[0].members, ElementsAre(first, second));
  EXPECT_EQ(found[0].place, 1);
  EXPECT_EQ(found[0].alignment, 2);
}

TEST_F(PackedAccessTest, OtherMasksKeepAccessesApart) {
  Gather(kRead, lane_, 0);
  mask_ = Emit(Op::kNot, kBool, {mask_});
  Gather(kRead, lane_, 1);
  EXPECT_THAT(Find(), IsEmpty());
}

TEST_F(PackedAccessTest, AWriteIsNotPutOffPastARead) {
  Scatter(kUpdated, lane_, 0);
  Gather(kUpdated, lane_, 0);
  Scatter(kUpdated, lane_, 1);
  Gather(kUpdated, lane_, 1);
  EXPECT_THAT(Find(), IsEmpty());
}

TEST_F(PackedAccessTest, OnlyABufferWhoseTermsAreAllPackedIsSummedInBlocks) {
  const ValueId base = With(Op::kShl, lane_, 2);
  for (uint32_t i = 0; i < 4; ++i) Scatter(kSum, base, i);
  Kernel packed = kernel_;
  EXPECT_THAT(SumInBlocks(packed, {kSum}), ElementsAre(kSum));
  EXPECT_EQ(packed.buffers.back().type, kFloat64);
  Scatter(kSum, lane_, 0);
  EXPECT_THAT(SumInBlocks(kernel_, {kSum}), IsEmpty());
}

}  // namespace
}  // namespace tracejit
