#include "ir/schedule/marker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace tracejit::schedule {
namespace {

using ::testing::ElementsAre;

// A kernel of sums, in sections that the test chooses.
class Sums {
 public:
  KernelBuilder& builder() { return b_; }

  void Add(uint32_t section, int count) {
    b_.Effect({.op = Op::kMark, .uniform = true, .imm = section});
    for (int i = 0; i < count; ++i) sum_ = b_.Apply(Op::kAdd, {sum_, b_.Lane()});
  }
  void Store() {
    b_.Effect({.op = Op::kStore,
               .type = Type::kUInt32,
               .operands = {std::exchange(sum_, first_), kNoValue, kNoValue, kNoValue}});
  }

  Kernel Finish() {
    Kernel kernel = {.buffers = {{Type::kUInt32, BufferUse::Access::kStore}}};
    std::move(b_).Finish(kernel);
    PlaceMarks(kernel);
    Verify(kernel);
    return kernel;
  }

 private:
  KernelBuilder b_{/*scalar=*/false};
  ValueId first_ = b_.Lane();
  ValueId sum_ = first_;
};

std::vector<uint64_t> MarksOf(const Kernel& kernel) {
  std::vector<uint64_t> marks;
  for (const Instruction& in : kernel.code) {
    if (in.op == Op::kMark) marks.push_back(in.imm);
  }
  return marks;
}

TEST(MarkerTest, OnlyAChangeOfSectionBeforeWorkHasAMark) {
  Sums sums;
  sums.Add(1, 10);
  sums.Add(2, 0);
  sums.Add(1, 10);
  sums.Add(3, 10);
  sums.Store();
  EXPECT_THAT(MarksOf(sums.Finish()), ElementsAre(1, 3));
}

TEST(MarkerTest, SectionsThatAlternateShareMarksInProportionToTheirWork) {
  Sums sums;
  for (int i = 0; i < 100; ++i) {
    sums.Add(1, 1);
    sums.Add(2, 1);
    sums.Add(3, 2);
  }
  sums.Store();
  const Kernel kernel = sums.Finish();
  EXPECT_LE(MarksOf(kernel).size(), 100);
  std::vector<int> given(4);
  uint64_t section = 0;
  for (const Instruction& in : kernel.code) {
    if (in.op == Op::kMark) section = in.imm;
    if (in.op == Op::kAdd) ++given[section];
  }
  EXPECT_NEAR(given[1], 100, 8);
  EXPECT_NEAR(given[2], 100, 8);
  EXPECT_NEAR(given[3], 200, 8);
}

TEST(MarkerTest, CodeAfterAJumpHasAMarkOfItsOwn) {
  Sums sums;
  KernelBuilder& b = sums.builder();
  sums.Add(1, 5);
  b.When(b.Any(b.Valid()), [&] {
    sums.Add(1, 5);
    sums.Store();
  });
  sums.Add(1, 20);
  sums.Store();
  EXPECT_THAT(MarksOf(sums.Finish()), ElementsAre(1, 1, 1));
}

TEST(MarkerTest, MarksKeepNoDeadBlockAlive) {
  Sums sums;
  KernelBuilder& b = sums.builder();
  sums.Add(1, 5);
  sums.Store();
  b.When(b.Any(b.Valid()), [&] {
    b.Effect({.op = Op::kMark, .operands = {b.Valid(), kNoValue, kNoValue, kNoValue}, .imm = 2});
  });
  const Kernel kernel = sums.Finish();
  EXPECT_FALSE(Contains(kernel, Op::kIf));
  EXPECT_THAT(MarksOf(kernel), ElementsAre(1));
}

}  // namespace
}  // namespace tracejit::schedule
