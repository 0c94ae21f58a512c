#include "ad/function/region.h"

#include <gtest/gtest.h>

#include "ad/function/access.h"
#include "ad/tape/ops.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

constexpr BackendId kCpu = BackendId::kCpu;

Var Lanes() { return trace::Lanes(kCpu, 4); }
Ref<Slot> NewSlot() { return MakeRef<Slot>(Lanes(), /*differentiable=*/false); }
void AddOne(Slot& slot) {
  Scatter(ReduceOp::kAdd, slot, trace::LiteralLike(Lanes(), 1), Lanes(), trace::True(kCpu));
}

TEST(RegionTest, LogsOlderSlotsOnly) {
  const Ref<Slot> older = NewSlot();
  Region region;
  const Ref<Slot> newer = NewSlot();
  Rebind(*older, older->value + 1);
  Rebind(*newer, newer->value + 1);
  ASSERT_EQ(region.changes().size(), 1);
  EXPECT_TRUE(region.Find(*older)->is_rebound);
  EXPECT_EQ(region.Find(*older)->before, Value(Lanes()));
}

TEST(RegionTest, RevertKeepsWhatWasWrittenBeforeTheRebinding) {
  const Ref<Slot> slot = NewSlot();
  Region region;
  AddOne(*slot);
  const Value written = slot->value;
  Rebind(*slot, slot->value * 2);
  Region::Revert(region.changes()[0]);
  EXPECT_EQ(slot->value, written);
}

TEST(RegionTest, AssigningAVersionOfItsOwnValueIsAWrite) {
  const Ref<Slot> slot = NewSlot();
  Region region;
  const Ref<Slot> copy = NewSlot();
  AddOne(*copy);
  AddOne(*copy);
  Rebind(*slot, copy->value);
  EXPECT_TRUE(region.Find(*slot)->is_written);
  EXPECT_FALSE(region.Find(*slot)->is_rebound);
}

TEST(RegionTest, AVersionFromBeforeTheRegionIsAnyOtherValue) {
  const Ref<Slot> a = NewSlot();
  const Ref<Slot> b = NewSlot();
  const Region outer;
  AddOne(*a);
  Region inner;
  Rebind(*b, a->value);
  EXPECT_TRUE(inner.Find(*b)->is_rebound);
}

TEST(RegionTest, TheOuterRegionSeesAndUndoesWhatAnInnerOneCommits) {
  const Ref<Slot> written = NewSlot();
  const Ref<Slot> rebound = NewSlot();
  {
    const Region outer;
    Region inner;
    AddOne(*written);
    Rebind(*rebound, rebound->value + 1);
    inner.Commit();
    EXPECT_TRUE(outer.Find(*written)->is_written);
    EXPECT_TRUE(outer.Leads(Lanes(), written->value));
    EXPECT_TRUE(outer.Find(*rebound)->is_rebound);
  }
  EXPECT_EQ(written->value, Value(Lanes()));
  EXPECT_EQ(rebound->value, Value(Lanes()));
  EXPECT_EQ(Region::Current(), nullptr);
}

TEST(RegionTest, EnteringAnArmIsNoChange) {
  const Ref<Slot> slot = NewSlot();
  const Region outer;
  MaskedRegion arm((slot->value < 2).var(), MaskedRegion::Kind::kSymbolic);
  arm.Enter(*slot);
  const Value inside = slot->value + 1;
  EXPECT_EQ(IdOf(slot->value), IdOf(Lanes()));
  arm.Commit();
  EXPECT_EQ(slot->value, Value(Lanes()));
  EXPECT_EQ(outer.Find(*slot), nullptr);
  EXPECT_FALSE(IsUsable(inside));
}

}  // namespace
}  // namespace tracejit::ad
