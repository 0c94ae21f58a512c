#include <gtest/gtest.h>

#include <vector>

#include "ad/tape/ops.h"
#include "ad/tape/partials.h"
#include "ad/tape/record.h"
#include "ad/tape/recording.h"
#include "ad/tape/slice.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

// Literals fold, so nothing here has to be launched.
Value Number(double value) {
  return trace::Literal(BackendId::kCpu, Type::kFloat64, FromDouble(Type::kFloat64, value));
}

Value Variable(double value) { return NewVariable(Number(value), nullptr); }

Slice Before(const Value& end) {
  return {{end.tape()}, {}, [](const TapeNode&) { return false; }};
}

TEST(PartialsTest, AProductGivesEachFactorTheOther) {
  const Primals primals = {{Number(3), Number(5), {}}, Number(15)};
  EXPECT_EQ(Chain(Op::kMul, 0, primals, Number(2)), Number(10));
  EXPECT_EQ(Chain(Op::kMul, 1, primals, Number(2)), Number(6));
}

TEST(TapeTest, ANodeKeepsOnlyWhatItsDerivativeReads) {
  const auto kept = [](const Value& result) {
    const Slice slice = Before(result);
    const Operation& operation = *slice[slice.size() - 1].operation;
    std::vector<bool> has_contents;
    for (const Edge& operand : operation.operands)
      has_contents.push_back(static_cast<bool>(operand.var));
    has_contents.push_back(static_cast<bool>(operation.result));
    return has_contents;
  };
  EXPECT_EQ(kept(Variable(2) + Variable(3)), std::vector({false, false, false}));
  EXPECT_EQ(kept(Variable(2) * Number(3)), std::vector({false, true, false}));
  EXPECT_EQ(kept(Variable(2) / Variable(3)), std::vector({false, true, true}));
  EXPECT_EQ(kept(Apply(Op::kExp, Variable(2))), std::vector({false, true}));
  EXPECT_EQ(kept(Apply(Op::kSin, Variable(2))), std::vector({true, false}));
}

TEST(TapeTest, ALongChainIsFreedWithoutRecursion) {
  const size_t before = TapeNode::LiveCount();
  Value x = Variable(1);
  for (int i = 0; i < 100000; ++i) x = -x;
  EXPECT_EQ(TapeNode::LiveCount(), before + 100001);
  x = {};
  EXPECT_EQ(TapeNode::LiveCount(), before);
}

TEST(RecordingTest, SuspendingOneVariableLeavesTheOthers) {
  const Value x = Variable(2);
  const Value y = Variable(3);
  const RecordingScope scope(RecordingScope::Kind::kSuspend, {x});
  EXPECT_EQ((x * x).tape(), nullptr);
  EXPECT_EQ(Before(x * y).size(), 2);
}

TEST(SliceTest, ItEndsAtABoundary) {
  const Value x = Variable(2);
  const Value square = x * x;
  const Value end = -square;
  const Slice slice({end.tape()}, {}, [&](const TapeNode& node) { return &node == square.tape(); });
  EXPECT_EQ(slice.Find(x.tape()), kNoEntry);
  EXPECT_TRUE(slice[slice.Find(square.tape())].is_boundary);
}

}  // namespace

}  // namespace tracejit::ad
