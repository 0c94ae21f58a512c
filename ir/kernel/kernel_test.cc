#include "ir/kernel/kernel.h"

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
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

// Passes each lane's index to a function, which reports it and gives that element of a buffer.
Kernel LookUp() {
  constexpr ValueId kNone = kNoValue;
  Kernel function;
  function.code = {{.op = kLiteral, .type = kUInt32, .uniform = true},
                   {.op = kParameter, .type = kBool},
                   {.op = kParameter, .type = kUInt32, .imm = 1},
                   {.op = kReport, .type = kUInt32, .operands = {2, 1, 0, kNone}},
                   {.op = kGather, .type = kFloat32, .operands = {2, 1, kNone, kNone}},
                   {.op = kReturn, .type = kFloat32, .operands = {4, kNone, kNone, kNone}}};
  function.buffers = {{kFloat32, Access::kRead}};
  function.site_count = 1;
  function.parameters = {{kBool}, {kUInt32}};
  function.results = {{kFloat32}};
  Kernel kernel;
  kernel.code = {{.op = kValid, .type = kBool},
                 {.op = kLane, .type = kUInt32},
                 {.op = kPass, .type = kBool, .operands = {0, kNone, kNone, kNone}},
                 {.op = kPass, .type = kUInt32, .operands = {1, kNone, kNone, kNone}, .imm = 1},
                 {.op = kCall},
                 {.op = kResult, .type = kFloat32},
                 {.op = kStore, .type = kFloat32, .operands = {5, kNone, kNone, kNone}}};
  kernel.buffers = {{kFloat32, Access::kStore}, {kFloat32, Access::kLanes}};
  kernel.site_count = 2;
  kernel.calls = {{0, {1}, {1}}};
  kernel.functions = {function};
  return kernel;
}

Kernel Edited(const Edit& edit, Kernel kernel = Halve()) {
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

TEST(KernelTest, FingerprintDependsOnFunctionsAndCalls) {
  const std::vector<Edit> edits = {
      [](Kernel&) {},
      [](Kernel& k) { k.calls[0].function = 1; },
      [](Kernel& k) { k.calls[0].buffers[0] = 0; },
      [](Kernel& k) { k.calls[0].sites[0] = 0; },
      [](Kernel& k) { k.calls[0] = {0, {1, 1}, {}}; },
      [](Kernel& k) { k.functions[0].code[0].imm = 1; },
      [](Kernel& k) { k.functions[0].parameters[0].type = kInt32; },
      [](Kernel& k) { k.functions[0].parameters[0].uniform = true; },
      [](Kernel& k) { k.functions[0].results[0].uniform = true; },
      [](Kernel& k) { k.functions.emplace_back(); },
  };
  std::set<std::array<uint64_t, 2>> seen;
  for (const Edit& edit : edits) seen.insert(Fingerprint(Edited(edit, LookUp())));
  EXPECT_EQ(seen.size(), edits.size());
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

TEST(KernelTest, ListingShowsCallsAndFunctions) {
  const std::string listing = ToString(LookUp());
  EXPECT_THAT(listing, HasSubstr("c0: f0, buffers [1], sites [1]\n"));
  EXPECT_THAT(listing, HasSubstr("%3 = pass[c0, 1] %1 : UInt32\n"));
  EXPECT_THAT(listing, HasSubstr("function f0(Bool, UInt32) -> (Float32): 1 sites\n"));
  EXPECT_THAT(listing, HasSubstr("%5 = return[0] %4 : Float32\n"));
}

TEST(KernelTest, VerifyNamesTheBrokenRuleOfACall) {
  EXPECT_NO_THROW(Verify(LookUp()));
  const std::vector<std::pair<Edit, const char*>> faults = {
      {[](Kernel& k) { k.calls[0].function = 1; }, "before its caller"},
      {[](Kernel& k) { k.functions[0].calls = {{0, {0}, {0}}}; }, "before its caller"},
      {[](Kernel& k) { k.calls[0].sites.clear(); }, "wrong number"},
      {[](Kernel& k) { k.calls[0].sites[0] = 2; }, "no such site"},
      {[](Kernel& k) { k.calls[0].buffers[0] = 0; }, "another type or access"},
      {[](Kernel& k) {
         k.buffers[1].access = Access::kUpdate;
         k.functions[0].buffers.push_back(k.buffers[1]);
         k.calls[0].buffers.push_back(1);
       },
       "a buffer twice"},
      {[](Kernel& k) { std::swap(k.code[2], k.code[3]); }, "not at its call"},
      {[](Kernel& k) { k.code[2] = k.code[0]; }, "not passed"},
      {[](Kernel& k) { k.code[3].type = kInt32; }, "wrong type"},
      {[](Kernel& k) { k.code[5].uniform = true; }, "wrong uniformity"},
      {[](Kernel& k) { k.code[5].imm = 1; }, "no such parameter or result"},
      {[](Kernel& k) { k.code[5].imm = PortOf(1, 0); }, "no such call"},
      {[](Kernel& k) { k.code[6] = k.code[5]; }, "out of order"},
      {[](Kernel& k) { k.code[0].op = kParameter; }, "no such parameter or result"},
      {[](Kernel& k) { k.functions[0].code[2].op = kLane; }, "in f0 at %2: the op does not belong"},
      {[](Kernel& k) { k.functions[0].code[3].operands[2] = 2; }, "size is varying"},
      {[](Kernel& k) { k.functions[0].code.pop_back(); }, "one for each result"},
      {[](Kernel& k) { k.functions[0].body_start = 1; }, "prologue"},
      {[](Kernel& k) { k.functions[0].scalar = true; }, "is scalar"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { Verify(Edited(fault.first, LookUp())); },
                testing::ThrowsMessage<Error>(HasSubstr(fault.second)));
  }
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
