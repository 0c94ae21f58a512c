#include "ir/kernel/kernel.h"

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit {
namespace {

using enum Op;
using enum Type;
using Access = BufferUse::Access;
using testing::HasSubstr;
using Edit = std::function<void(Kernel&)>;

// Stores x / 2, in the packets where that changes a lane.
Kernel Halve() {
  Kernel kernel;
  const auto add = [&](Op op, Type type, bool uniform, ValueId a = kNoValue, ValueId b = kNoValue,
                       uint64_t imm = 0) {
    kernel.code.push_back({op, type, uniform, 0, {a, b, kNoValue, kNoValue}, imm});
  };
  add(kLiteral, kFloat32, true, kNoValue, kNoValue, std::bit_cast<uint32_t>(0.5F));
  add(kSplat, kFloat32, false, 0);
  add(kLoad, kFloat32, false);
  add(kMul, kFloat32, false, 2, 1);
  add(kNe, kBool, false, 2, 3);
  add(kAny, kBool, true, 4);
  add(kIf, kBool, true, 5);
  add(kStore, kFloat32, false, 3, kNoValue, 1);
  add(kEndIf, kBool, true);
  kernel.body_start = 2;
  kernel.buffers = {{kFloat32, Access::kLanes}, {kFloat32, Access::kStore}};
  return kernel;
}

Kernel Edited(const Edit& edit) {
  Kernel kernel = Halve();
  edit(kernel);
  return kernel;
}

TEST(KernelTest, FingerprintDependsOnEveryField) {
  const std::vector<Edit> edits = {
      [](Kernel&) {},
      [](Kernel& k) { k.code[3].op = kAdd; },
      [](Kernel& k) { k.code[3].type = kInt32; },
      [](Kernel& k) { k.code[3].uniform = true; },
      [](Kernel& k) { k.code[3].mode = 1; },
      [](Kernel& k) { k.code[3].imm = 1; },
      [](Kernel& k) { k.code[3].operands[0] = 0; },
      [](Kernel& k) { k.code[3].operands[1] = 0; },
      [](Kernel& k) { k.code[3].operands[2] = 0; },
      [](Kernel& k) { k.code[3].operands[3] = 0; },
      [](Kernel& k) { std::swap(k.code[1], k.code[2]); },
      [](Kernel& k) { k.body_start = 0; },
      [](Kernel& k) { k.buffers[0].type = kInt32; },
      [](Kernel& k) { k.buffers[0].access = Access::kRead; },
      [](Kernel& k) { k.buffers[0].op = ReduceOp::kAdd; },
      [](Kernel& k) { k.scratch = {{kInt32, 1}}; },
      [](Kernel& k) { k.scratch = {{kInt32, 2}}; },
      [](Kernel& k) { k.scratch = {{kInt64, 2}}; },
      [](Kernel& k) { k.argument_count = 1; },
      [](Kernel& k) { k.site_count = 1; },
      [](Kernel& k) { k.scalar = true; },
  };
  std::set<std::array<uint64_t, 2>> seen;
  for (const Edit& edit : edits) seen.insert(Fingerprint(Edited(edit)));
  EXPECT_EQ(seen.size(), edits.size());
  EXPECT_TRUE(seen.contains(Fingerprint(Halve())));
}

TEST(KernelTest, OneBitChangesAboutHalfOfTheFingerprint) {
  const auto before = Fingerprint(Halve());
  for (int bit = 0; bit < 64; ++bit) {
    const auto after = Fingerprint(Edited([&](Kernel& k) { k.code[0].imm ^= uint64_t{1} << bit; }));
    // Five standard deviations of 128 fair coins.
    EXPECT_NEAR(std::popcount(before[0] ^ after[0]) + std::popcount(before[1] ^ after[1]), 64, 28);
  }
}

TEST(KernelTest, ListingShowsValuesAndNesting) {
  EXPECT_THAT(ToString(Halve()), HasSubstr("  %0 = literal[0.5] : uniform Float32\n"));
  EXPECT_THAT(ToString(Halve()), HasSubstr("\n    %7 = store[b1] %3 : Float32\n"));
}

TEST(KernelTest, VerifyNamesTheBrokenRule) {
  EXPECT_NO_THROW(Verify(Halve()));
  const std::vector<std::pair<Edit, const char*>> faults = {
      {[](Kernel& k) { k.code[3].operands[1] = 4; }, "out of scope"},
      {[](Kernel& k) { k.code[3].operands[1] = 0; }, "wrong uniformity"},
      {[](Kernel& k) { k.code[3].type = kInt32; }, "wrong type"},
      {[](Kernel& k) { k.code[3].op = kPow; }, "does not belong"},
      {[](Kernel& k) { k.code[3].op = kShl; }, "does not accept"},
      {[](Kernel& k) { k.code[6].operands[0] = 4; }, "condition is varying"},
      {[](Kernel& k) { k.code[7].imm = 2; }, "no such buffer"},
      {[](Kernel& k) { k.code[7].imm = 0; }, "another access"},
      {[](Kernel& k) { k.code[8].op = kEndRepeat; }, "another kind"},
      {[](Kernel& k) { k.code.pop_back(); }, "not closed"},
      {[](Kernel& k) { k.body_start = 3; }, "before the body"},
      {[](Kernel& k) { k.scalar = true; }, "varying value"},
      {[](Kernel& k) {
         k.code.push_back(k.code[7]);
         k.code[7] = k.code[3];
         k.code.back().operands[0] = 7;
       },
       "out of scope"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { Verify(Edited(fault.first)); },
                testing::ThrowsMessage<Error>(HasSubstr(fault.second)));
  }
}

}  // namespace
}  // namespace tracejit
