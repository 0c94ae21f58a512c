#include "ad/function/batch.h"

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "ad/rules/custom_jvp.h"
#include "ad/rules/memory.h"
#include "ad/rules/reduce.h"
#include "ad/sweep/transform.h"
#include "ad/tape/ops.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

using Numbers = std::vector<double>;

constexpr BackendId kCpu = BackendId::kCpu;

Value Array(const Numbers& values) {
  return runtime::Upload(kCpu, Type::kFloat64, values.size(), values.data());
}

Numbers Elements(const Value& x) {
  Numbers elements(x.width());
  runtime::Download(x.var(), elements.data());
  return elements;
}

Value Mapped(const std::function<Value(const Value&)>& f, uint32_t size, const Value& members) {
  const Value parameter = MemberParameter(members, members.width() / size);
  const MemberScope scope(size);
  const Value result = f(parameter);
  return MapMembers({parameter}, {result}, scope.span(), size, {members})[0];
}

Value Gradient(const Value& y, const Value& x) { return Pullback({x}, {y}, {Like(y, 1)})[0]; }

// Of the exponential.
class OwnSlope : public JvpFormula {
 public:
  std::string name() const override { return "exponential"; }
  std::vector<Value> Tangents(const JvpCall& call) override {
    return {call.outputs[0] * call.tangents[0]};
  }
};

TEST(BatchTest, SumsAndGathersStayWithinEachMember) {
  const Var reversed = (1 - Value(trace::Lanes(kCpu, 2))).var();
  const auto f = [&](const Value& x) {
    return GatherUnchecked(x, reversed) * Reduce(ReduceOp::kAdd, x);
  };
  EXPECT_EQ(Elements(Mapped(f, 3, Array({1, 2, 3, 4, 5, 6}))), Numbers({6, 3, 28, 21, 66, 55}));
}

TEST(BatchTest, TheGradientOfACaptureIsSummedOverTheMembers) {
  const Value table = Watch(Array({10, 20, 30}));
  const Value x = Watch(Array({0, 2, 2, 1}));
  const auto f = [&](const Value& member) {
    return GatherUnchecked(table, trace::Cast(member.var(), Type::kUInt32)) * member;
  };
  const Value y = Mapped(f, 2, x);
  EXPECT_EQ(Elements(Gradient(y, table)), Numbers({0, 1, 4}));
  EXPECT_EQ(Elements(Gradient(y, x)), Numbers({10, 30, 30, 20}));
}

TEST(BatchTest, AFormulaForTangentsGivesTheSecondDerivativeOfABatch) {
  const Value outer = Watch(Array({0, 0}));
  const Value inner = Watch(outer);
  const auto f = [](const Value& x) {
    return AttachJvp(MakeRef<OwnSlope>(), {3 * x}, {Apply(Op::kExp, 3 * x).var()})[0];
  };
  EXPECT_EQ(Elements(Gradient(Gradient(Mapped(f, 2, inner), inner), outer)), Numbers({9, 9}));
}

TEST(BatchTest, AMemberIsLeftPendingAndCannotBeRead) {
  const Value member = MemberParameter(Array({1, 2}), 1) + 1;
  const MemberScope scope(2);
  EXPECT_FALSE(runtime::Flush({member.var()}));
  EXPECT_FALSE(scope.HasRead());
  EXPECT_THROW(Elements(member), Error);
  EXPECT_TRUE(scope.HasRead());
}

}  // namespace
}  // namespace tracejit::ad
