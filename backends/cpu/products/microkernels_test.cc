#include "backends/cpu/products/microkernels.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "backends/cpu/simd/instruction_set.h"

namespace tracejit::cpu {
namespace {

class MicrokernelsTest : public testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    if (GetParam() > HostInstructionSet()) GTEST_SKIP();
  }

  static const Microkernels& loops() { return TableFor<Microkernels>(GetParam()); }

  std::vector<Row> RandomRows(size_t count) {
    std::vector<Row> rows(count);
    for (Row& row : rows) {
      for (float& x : row.at) x = std::uniform_real_distribution<float>(-1, 1)(random_);
    }
    return rows;
  }

 private:
  std::minstd_rand random_;
};

TEST_P(MicrokernelsTest, EveryNumberOfRowsGivesAChainOfFusedProducts) {
  constexpr size_t kDepth = 7;
  for (size_t rows = 1; rows <= 26; ++rows) {
    const std::vector<Row> a = RandomRows(rows);
    const std::vector<Row> b = RandomRows(kDepth);
    const std::vector<Row> start = RandomRows(rows);
    const RowProduct product = {a[0].at, Row::kSize, 2, rows, kDepth, b.data()};
    std::vector<Row> multiplied = start;
    std::vector<Row> resumed = start;
    std::vector<Row> added = start;
    loops().multiply(product, multiplied.data());
    loops().resume(product, resumed.data());
    loops().add(product, added[0].at, Row::kSize);
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < Row::kSize; ++j) {
        const auto chain = [&](float sum) {
          for (size_t k = 0; k < kDepth; ++k) sum = std::fma(a[i].at[2 * k], b[k].at[j], sum);
          return sum;
        };
        ASSERT_EQ(multiplied[i].at[j], chain(0));
        ASSERT_EQ(resumed[i].at[j], chain(start[i].at[j]));
        ASSERT_EQ(added[i].at[j], start[i].at[j] + chain(0));
      }
    }
  }
}

TEST_P(MicrokernelsTest, TransposingFillsUpWithZeros) {
  for (size_t count = 1; count <= Row::kSize; ++count) {
    const std::vector<Row> rows = RandomRows(count);
    std::vector<Row> result = RandomRows(Row::kSize);
    loops().transpose(rows.data(), count, result.data());
    for (size_t i = 0; i < Row::kSize; ++i) {
      for (size_t j = 0; j < Row::kSize; ++j)
        ASSERT_EQ(result[j].at[i], i < count ? rows[i].at[j] : 0);
    }
  }
}

TEST_P(MicrokernelsTest, SelectingKeepsOrClearsTheOtherLanes) {
  constexpr uint32_t kLanes = 0x8421;
  const std::vector<Row> rows = RandomRows(2);
  for (const bool keeps : {false, true}) {
    Row target = rows[1];
    loops().select(rows.data(), 1, kLanes, keeps, &target);
    for (size_t j = 0; j < Row::kSize; ++j) {
      EXPECT_EQ(target.at[j], (kLanes >> j & 1) != 0 ? rows[0].at[j] : keeps ? rows[1].at[j] : 0);
    }
  }
}

TEST_P(MicrokernelsTest, AnyLaneThatIsNotFiniteIsFound) {
  for (size_t j = 0; j < Row::kSize; ++j) {
    std::vector<Row> rows = RandomRows(3);
    rows[2].at[j] = j % 2 == 0 ? NAN : -INFINITY;
    EXPECT_TRUE(loops().all_finite(rows.data(), 2));
    EXPECT_FALSE(loops().all_finite(rows.data(), 3));
  }
}

TEST_P(MicrokernelsTest, WideningSkipsWhatLiesBetweenTheLines) {
  std::vector<Half> halves(24);
  for (size_t i = 0; i < halves.size(); ++i) halves[i] = FloatToHalf(static_cast<float>(i));
  std::vector<float> floats(22);
  loops().widen(halves.data(), 13, 2, 11, floats.data());
  for (size_t i = 0; i < floats.size(); ++i) EXPECT_EQ(floats[i], i < 11 ? i : i + 2);
}

INSTANTIATE_TEST_SUITE_P(All, MicrokernelsTest,
                         testing::Values(InstructionSet::kBaseline, InstructionSet::kAvx2,
                                         InstructionSet::kAvx512));

}  // namespace
}  // namespace tracejit::cpu
