#include "ir/kernel/conflicts.h"

#include <cstdint>
#include <map>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "ir/kernel/writer.h"

namespace tracejit {
namespace {

// offset + the sum of factor * (lane / divisor % modulus).
struct Index {
  struct Term {
    int factor;
    uint32_t divisor = 1;
    uint32_t modulus = 1U << 30;
  };

  uint32_t At(uint32_t lane) const {
    uint32_t sum = offset;
    for (const Term& term : terms) sum += term.factor * (lane / term.divisor % term.modulus);
    return sum;
  }

  uint32_t offset = 0;
  std::vector<Term> terms;
};

bool IsProvedFree(const std::vector<Index>& indices, uint32_t width) {
  Kernel kernel = {.buffers = {{Type::kUInt32, BufferUse::Access::kUpdate}}};
  KernelWriter w(kernel);
  const ValueId lane = w.Lane();
  std::vector<Bits> offsets;
  for (const Index& index : indices) {
    ValueId sum = w.Argument(Type::kUInt32);
    offsets.push_back(index.offset);
    for (const auto [factor, divisor, modulus] : index.terms) {
      const ValueId quotient = w.Apply(Op::kDiv, lane, w.UInt(divisor));
      const ValueId digit = w.Apply(Op::kMod, quotient, w.UInt(modulus));
      sum = w.Apply(Op::kAdd, sum, w.Apply(Op::kMul, digit, w.UInt(factor)));
    }
    w.Overwrite(0, lane, sum, w.Valid());
  }
  Verify(kernel);
  return ConflictingSlots(kernel, width, offsets).empty();
}

bool IsFree(const std::vector<Index>& indices, uint32_t width) {
  std::map<uint32_t, uint32_t> owners;
  for (uint32_t lane = 0; lane < width; ++lane) {
    for (const Index& index : indices) {
      if (owners.emplace(index.At(lane), lane).first->second != lane) return false;
    }
  }
  return true;
}

TEST(ConflictsTest, ProvesInterleavingJoiningAndSlicingFree) {
  EXPECT_TRUE(IsProvedFree({{0, {{3}}}, {1, {{3}}}, {2, {{3}}}}, 1000));
  EXPECT_TRUE(IsProvedFree({{0, {{1}}}, {1999, {{-1}}}}, 1000));
  EXPECT_TRUE(IsProvedFree({{0, {{1}, {7, 7}}}, {7, {{1}, {7, 7}}}}, 35));
  EXPECT_TRUE(IsProvedFree({{211, {{1, 1, 3}, {-11, 3, 10}, {220, 30}}}}, 120));
  EXPECT_TRUE(IsProvedFree({{0, {{5, 1, 4}, {1, 4}}}}, 20));  // A transposition.
}

TEST(ConflictsTest, HeedsTheWidthTheArgumentsAndWrapping) {
  EXPECT_TRUE(IsProvedFree({{0, {{1}}}, {50, {{1}}}}, 50));
  EXPECT_FALSE(IsProvedFree({{0, {{1}}}, {50, {{1}}}}, 51));
  EXPECT_FALSE(IsProvedFree({{7, {}}}, 2));
  EXPECT_FALSE(IsProvedFree({{0, {{1 << 30}}}}, 5));
  EXPECT_FALSE(IsProvedFree({{0, {{1}}}, {~0U, {{1}}}}, 2));
}

TEST(ConflictsTest, ProvesNothingThatEnumerationRefutes) {
  std::mt19937 random(1);
  const auto below = [&](uint32_t end) { return static_cast<uint32_t>(random() % end); };
  int proved = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    std::vector<Index> indices(1 + below(3));
    for (Index& index : indices) {
      index = {below(40), indices[0].terms};
      if (!index.terms.empty() && below(4) != 0) continue;
      index.terms.resize(1 + below(3));
      for (Index::Term& term : index.terms) {
        term = {static_cast<int>(below(41)) - 20, 1 + below(2) * below(6), 2 + below(12)};
      }
    }
    const uint32_t width = 2 + below(24);
    if (!IsProvedFree(indices, width)) continue;
    ++proved;
    ASSERT_TRUE(IsFree(indices, width)) << "in trial " << trial;
  }
  EXPECT_GT(proved, 500);
}

}  // namespace
}  // namespace tracejit
