// Gathers, scatters, atomics and local arrays of every element size, against the reference.

#include <algorithm>
#include <random>

#include "backends/cpu/testing/comparison.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using enum Type;

class AccessTest : public testing::TestWithParam<Type> {
 protected:
  std::mt19937_64 random_{3};
  KernelBuilder k_;
  const ValueId index_ = k_.Input(kUInt32);
  const ValueId mask_ = k_.Apply(Op::kAnd, k_.Input(kBool), k_.Valid());
  LaunchData data_ = IndexedLanes(1237, random_);

  ValueId RandomInput() {
    data_.buffers.push_back(RandomValues(GetParam(), data_.width, random_));
    return k_.Input(GetParam());
  }

  uint32_t RandomTable(Access access, ReduceOp op = ReduceOp::kNone) {
    data_.buffers.push_back(RandomValues(GetParam(), kTableSize, random_));
    return k_.AddBuffer(GetParam(), access, op);
  }

  void Output(ValueId value) { data_.buffers.resize(k_.Output(value) + 1); }

  void ScatterInEveryWay(ReduceOp op, ValueId value) {
    const Access access = op == ReduceOp::kNone ? Access::kUpdate : Access::kCombine;
    k_.Scatter(RandomTable(access, op), op, value, index_, mask_);
    k_.Scatter(RandomTable(access, op), op, value, index_, mask_, kStructured);
    k_.Scatter(RandomTable(access, op), op, value, k_.UInt(5), mask_);
  }
};

TEST_P(AccessTest, GathersReadActiveLanesAndGiveZeroElsewhere) {
  const uint32_t table = RandomTable(Access::kRead);
  Output(k_.Gather(table, index_, mask_));
  Output(k_.Gather(table, index_, mask_, kStructured));
  Output(k_.Gather(table, k_.UInt(kTableSize - 1), k_.Literal(kBool, 1)));
  Output(k_.Gather(table, k_.UInt(~0U), k_.Literal(kBool, 0)));
  Output(k_.Load(table, /*uniform=*/true));
  ExpectAllMatchReference(k_.Finish(), {data_});
}

// The harness puts the end of a table at the end of a page.
TEST_P(AccessTest, GathersFromShortTablesReadNothingPastTheLast) {
  for (const uint32_t size : {1, 5, 8, 9, 16, 17}) {
    data_.buffers.push_back(RandomValues(GetParam(), size, random_));
    const uint32_t table = k_.AddBuffer(GetParam(), Access::kRead);
    const ValueId index = k_.Apply(Op::kMod, index_, k_.UInt(size));
    Output(k_.Gather(table, k_.Apply(Op::kSelect, mask_, index, k_.UInt(~0U)), mask_));
  }
  ExpectAllMatchReference(k_.Finish(), {data_});
}

TEST_P(AccessTest, GathersOfNeighboursReadNothingPastTheLast) {
  const uint32_t table = RandomTable(Access::kRead);
  data_.buffers.emplace_back(1);
  const uint32_t too_short = k_.AddBuffer(GetParam(), Access::kRead);
  const ValueId nobody = k_.Apply(Op::kAnd, mask_, k_.Apply(Op::kNot, mask_));
  for (const uint32_t count : {2, 3, 4, 7}) {
    const ValueId first = k_.Apply(Op::kMin, index_, k_.UInt(kTableSize - count));
    for (uint32_t i = count; i-- > 0;) {
      const ValueId index = k_.Apply(Op::kAdd, first, k_.UInt(i));
      Output(k_.Gather(table, index, mask_));
      if (count == 4) Output(k_.Gather(too_short, index, nobody));
    }
  }
  ExpectAllMatchReference(k_.Finish(), {data_});
}

TEST_P(AccessTest, NeighboursWithRangeChecksOfTheirOwnLoseOnlyWhatIsOutside) {
  const uint32_t table = RandomTable(Access::kRead);
  data_.buffers.emplace_back(kTableSize);
  const uint32_t counts = k_.AddBuffer(kUInt32, Access::kCombine, ReduceOp::kAdd);
  std::vector<ValueId> elements;
  for (const uint32_t offset : {1U, 0U, 2U, ~0U}) {
    const ValueId index = k_.Apply(Op::kAdd, index_, k_.UInt(offset));
    const ValueId inside = k_.Apply(Op::kAnd, mask_, k_.Apply(Op::kLt, index, k_.UInt(kTableSize)));
    elements.push_back(k_.Gather(table, index, inside));
    k_.Scatter(counts, ReduceOp::kAdd, index, index, inside);
  }
  for (const ValueId element : elements) Output(element);
  ExpectAllMatchReference(k_.Finish(), {data_});
}

TEST_P(AccessTest, ScattersToNeighboursReachEachElement) {
  // Few enough ones that every type sums them exactly.
  const ValueId lane = k_.Lane();
  const auto term = [&](uint32_t i) {
    return k_.Convert(GetParam() == kFloat16 ? kFloat32 : GetParam(),
                      k_.Apply(Op::kAnd, k_.Apply(Op::kShr, lane, k_.UInt(i)), k_.UInt(1)));
  };
  for (const uint32_t count : {2, 3, 4}) {
    for (const ReduceOp op : {ReduceOp::kNone, ReduceOp::kAdd, ReduceOp::kMax}) {
      if (op != ReduceOp::kNone && GetParam() == kBool) continue;
      const bool overwrites = op == ReduceOp::kNone;
      data_.buffers.emplace_back(overwrites ? count * data_.width : kTableSize);
      const uint32_t target =
          k_.AddBuffer(GetParam(), overwrites ? Access::kUpdate : Access::kCombine, op);
      const ValueId first = overwrites ? k_.Apply(Op::kMul, lane, k_.UInt(count))
                                       : k_.Apply(Op::kMin, index_, k_.UInt(kTableSize - count));
      for (uint32_t i = 0; i < count; ++i) {
        const ValueId value = GetParam() == kFloat16 ? k_.Convert(kFloat16, term(i)) : term(i);
        k_.Scatter(target, op, value, k_.Apply(Op::kAdd, first, k_.UInt(i)), mask_);
      }
    }
  }
  ExpectAllMatchReference(k_.Finish(), {data_});
}

TEST_P(AccessTest, DeterministicScattersApplyLanesInOrder) {
  const ValueId value = RandomInput();
  ScatterInEveryWay(ReduceOp::kNone, value);
  for (const ReduceOp op : kCombiningOps) {
    if (IsIn(GetParam(), Info(CombiningOp(op)).types)) ScatterInEveryWay(op, value);
  }
  ExpectAllMatchReference(k_.Finish(), {data_}, /*deterministic=*/true);
}

TEST_P(AccessTest, AtomicsGiveTheOldElementsInLaneOrder) {
  const ValueId value = RandomInput();
  for (const ValueId index : {index_, k_.UInt(5)}) {
    if (GetParam() != kBool) {
      Output(k_.Atomic(RandomTable(Access::kUpdate), AtomicOp::kAdd, value, index, mask_));
    }
    Output(k_.Atomic(RandomTable(Access::kUpdate), AtomicOp::kExchange, value, index, mask_));
    const uint32_t zeros = RandomTable(Access::kUpdate);
    std::ranges::fill(data_.buffers.back(), 0);
    Output(k_.Atomic(zeros, AtomicOp::kCompareExchange, value, index, mask_,
                     k_.Literal(GetParam(), 0)));
  }
  ExpectAllMatchReference(k_.Finish(), {data_}, /*deterministic=*/true);
}

TEST_P(AccessTest, EachLaneHasItsOwnLocalArray) {
  const uint32_t array = k_.AddScratch(GetParam(), 3);
  const ValueId row = k_.Apply(Op::kSelect, mask_, k_.Apply(Op::kMod, index_, k_.UInt(3)), index_);
  for (uint32_t i = 0; i < 3; ++i) k_.ScratchStore(array, RandomInput(), k_.UInt(i));
  k_.ScratchStore(array, RandomInput(), k_.UInt(1), mask_);
  Output(k_.ScratchLoad(array, row, mask_));
  k_.ScratchStore(array, RandomInput(), row, mask_);
  Output(k_.ScratchLoad(array, k_.UInt(0), mask_));
  Output(k_.ScratchLoad(array, k_.UInt(1)));
  Output(k_.ScratchLoad(array, k_.Apply(Op::kMod, k_.Lane(), k_.UInt(3))));
  ExpectAllMatchReference(k_.Finish(), {data_});
}

INSTANTIATE_TEST_SUITE_P(EverySize, AccessTest,
                         testing::Values(kBool, kInt8, kUInt16, kInt32, kUInt64, kFloat16, kFloat32,
                                         kFloat64),
                         [](const auto& each) { return Name(each.param); });

}  // namespace
}  // namespace tracejit::cpu
