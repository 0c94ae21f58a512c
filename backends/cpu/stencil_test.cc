// Accesses along the rows of a grid, whose interior has code of its own, against the reference.

#include <random>

#include "backends/cpu/compiler/layout.h"
#include "backends/cpu/testing/comparison.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using enum Type;

// The parameter is the length of a row.
class StencilTest : public testing::TestWithParam<uint32_t> {
 protected:
  static constexpr uint32_t kRows = 41;

  // The lanes whose `position` is in [begin, begin + extent).
  ValueId Within(ValueId position, uint32_t begin, uint32_t extent) {
    const ValueId offset = k_.Apply(Op::kSub, position, k_.UInt(begin));
    return k_.Apply(Op::kAnd, k_.Valid(), k_.Apply(Op::kLt, offset, k_.UInt(extent)));
  }
  ValueId Plus(ValueId x, uint32_t term) { return k_.Apply(Op::kAdd, x, k_.UInt(term)); }

  uint32_t Table(Access access, size_t size) {
    data_.buffers.push_back(RandomValues(kUInt32, size, random_));
    return k_.AddBuffer(kUInt32, access);
  }
  ValueId Gather(uint32_t table, ValueId index, ValueId mask) {
    return k_.Gather(table, index, mask, kStructured);
  }
  void Output(ValueId value) { data_.buffers.resize(k_.Output(value) + 1); }

  void ExpectInteriorMatches() {
    const auto kernel = k_.Finish();
    if (HostInstructionSet() != InstructionSet::kBaseline) {
      EXPECT_TRUE(LayOutCode(*kernel, {.thorough = true}).interior.has_value());
    }
    ExpectAllMatchReference(kernel, {data_});
  }

  std::mt19937_64 random_{5};
  KernelBuilder k_;
  const uint32_t row_ = GetParam();
  const uint32_t width_ = kRows * row_;
  const ValueId lane_ = k_.Lane();
  const ValueId column_ = k_.Apply(Op::kMod, lane_, k_.UInt(row_));
  LaunchData data_ = {.width = width_};
};

TEST_P(StencilTest, WrapsAtEveryEdge) {
  const uint32_t table = Table(Access::kRead, width_);
  Output(Gather(table, Plus(lane_, 1), Within(column_, 0, row_ - 1)));
  Output(Gather(table, Plus(lane_, 1 - row_), Within(column_, row_ - 1, 1)));
  Output(Gather(table, Plus(lane_, -row_), Within(lane_, row_, width_ - row_)));
  const ValueId top = Within(lane_, 0, row_);
  Output(top);
  const ValueId sum = Gather(table, Plus(lane_, width_ - row_), top);
  data_.buffers.resize(k_.Reduce(ReduceOp::kAdd, Gather(table, lane_, k_.Valid())) + 1);
  Output(sum);
  ExpectInteriorMatches();
}

TEST_P(StencilTest, ReadsAndWritesTheInsideOfALargerGrid) {
  const size_t size = size_t{kRows + 2} * (row_ + 2);
  const uint32_t source = Table(Access::kRead, size);
  const ValueId gaps = k_.Apply(Op::kMul, k_.Apply(Op::kDiv, lane_, k_.UInt(row_)), k_.UInt(2));
  const ValueId middle = Plus(k_.Apply(Op::kAdd, lane_, gaps), row_ + 3);
  const ValueId above = Gather(source, Plus(middle, -row_ - 2), k_.Valid());
  const ValueId is_small = k_.Apply(Op::kLt, above, k_.UInt(1U << 31));
  Output(Gather(source, Plus(middle, 1), k_.Apply(Op::kAnd, k_.Valid(), is_small)));
  for (const ValueId mask : {k_.Valid(), Within(column_, 2, row_ - 5), Within(column_, 0, 2)}) {
    k_.Scatter(Table(Access::kUpdate, size), ReduceOp::kNone, above, middle, mask, kStructured);
  }
  ExpectInteriorMatches();
}

INSTANTIATE_TEST_SUITE_P(Rows, StencilTest, testing::Values(254, 256, 301));

// Kernels without a reduction, which are walked row by row.
class ShortRowTest : public StencilTest {};

TEST_P(ShortRowTest, WrapsFarAtBothEndsOfRowsAndOfPlanes) {
  constexpr uint32_t kPlaneRows = 13;
  data_.width = 7 * kPlaneRows * row_;
  const uint32_t table = Table(Access::kRead, data_.width);
  const uint32_t plane = kPlaneRows * row_;
  const ValueId in_plane = k_.Apply(Op::kMod, lane_, k_.UInt(plane));
  for (const uint32_t shift : {1U, 3U}) {
    Output(Gather(table, Plus(lane_, shift), Within(column_, 0, row_ - shift)));
    Output(Gather(table, Plus(lane_, shift - row_), Within(column_, row_ - shift, shift)));
    Output(Gather(table, Plus(lane_, -shift), Within(column_, shift, row_ - shift)));
    Output(Gather(table, Plus(lane_, row_ - shift), Within(column_, 0, shift)));
  }
  Output(Gather(table, Plus(lane_, row_), Within(in_plane, 0, plane - row_)));
  // This edge lies in the middle of a row.
  Output(Gather(table, Plus(lane_, -row_ - 5), Within(lane_, row_ + 5, data_.width - row_ - 5)));
  Output(Within(column_, 2, 1));
  Output(Within(column_, row_ / 2, 2));
  const auto kernel = k_.Finish();
  const CodeLayout layout = LayOutCode(*kernel, {.thorough = true});
  // If its two packets were nearly the same lanes, a row would not repay that.
  if (HostInstructionSet() != InstructionSet::kBaseline && row_ >= layout.packet() &&
      (row_ == layout.packet() || row_ > layout.packet() * 5 / 4)) {
    EXPECT_TRUE(layout.interior.has_value() && layout.interior->columns.has_value());
  }
  ExpectAllMatchReference(kernel, {data_});
}

INSTANTIATE_TEST_SUITE_P(Rows, ShortRowTest, testing::Values(16, 17, 21, 31, 32, 34, 48, 67, 194));

}  // namespace
}  // namespace tracejit::cpu
