#include <algorithm>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "ir/schedule/kernel_builder.h"

namespace tracejit::schedule {
namespace {

// The variables of a kernel that merges a block for each of `constants`.
size_t VariablesFor(const std::vector<uint32_t>& constants, bool reads_first_twice = false) {
  KernelBuilder b(/*scalar=*/false);
  const ValueId lane = b.Lane();
  const ValueId valid = b.Valid();
  std::vector<std::pair<ValueId, ValueId>> targets;
  for (const uint32_t constant : constants) {
    const ValueId mask = b.Apply(Op::kEq, {lane, b.Index(constant)});
    const auto body = [&] { return std::vector{b.Apply(Op::kMul, {lane, lane})}; };
    targets.emplace_back(mask, b.If(b.Any(b.Apply(Op::kAnd, {valid, mask})), body)[0]);
  }
  ValueId result = lane;
  for (const auto& [mask, value] : targets) result = b.Apply(Op::kSelect, {mask, value, result});
  if (reads_first_twice) result = b.Apply(Op::kAdd, {result, targets[0].second});
  b.Effect({.op = Op::kStore,
            .type = Type::kUInt32,
            .operands = {result, kNoValue, kNoValue, kNoValue}});

  Kernel kernel;
  kernel.buffers.push_back({Type::kUInt32, BufferUse::Access::kStore});
  std::move(b).Finish(kernel);
  Verify(kernel);
  return std::ranges::count(kernel.code, Op::kVariable, &Instruction::op);
}

TEST(SwitchResultsTest, TargetsThatExcludeEachOtherShareAVariable) {
  EXPECT_EQ(VariablesFor({1, 2, 3, 4, 5}), 1);
}

TEST(SwitchResultsTest, TargetsThatMayOverlapKeepTheirOwn) {
  EXPECT_EQ(VariablesFor({1, 2, 1, 2}), 4);
}

TEST(SwitchResultsTest, AResultThatIsReadElsewhereKeepsItsOwn) {
  EXPECT_EQ(VariablesFor({1, 2, 3, 4, 5}, /*reads_first_twice=*/true), 2);
}

}  // namespace
}  // namespace tracejit::schedule
