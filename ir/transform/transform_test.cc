#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <vector>

#include "ir/base/error.h"
#include "ir/function/print.h"
#include "ir/function/verify.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/transform/inline.h"
#include "ir/transform/lift.h"
#include "ir/transform/outline.h"

namespace tracejit::transform {
namespace {

using trace::Apply;
using Code = std::function<std::vector<Var>(const Var&)>;

constexpr BackendId kCpu = BackendId::kCpu;

Var Data(uint32_t width, Type type = Type::kFloat32) {
  return trace::FromBuffer(kCpu, type, width,
                           MakeRef<Buffer>(nullptr, width * SizeOf(type), Buffer::Origin::kOwn));
}

std::optional<Outline> OutlineOf(const Code& code, const Var& argument = Data(8)) {
  TracedCode traced;
  traced.first_node = Graph().next_id();
  const Var inside = trace::OpaqueCopy(argument);
  traced.entrances.push_back({inside, argument});
  const std::vector<Var> results = code(inside);
  return Outliner(traced, results).Finish(results, {});
}

Code Affine(double factor, const Var& offset) {
  return [=](const Var& x) -> std::vector<Var> {
    return {Apply(Op::kAdd, Apply(Op::kMul, x, trace::LiteralLike(x, factor)), offset)};
  };
}

Var ScatterInto(const Var& target, ReduceOp op, const Var& x) {
  return trace::Scatter(op, target, x, trace::Cast(x, Type::kUInt32), trace::True(kCpu));
}

TEST(OutlineTest, CodeThatCapturesOtherValuesIsTheSameFunction) {
  const Var offset = Data(1);
  const Outline first = OutlineOf(Affine(3, offset)).value();
  EXPECT_EQ(first.arguments.back(), offset);
  EXPECT_EQ(Function::Get(first.code),
            Function::Get(OutlineOf(Affine(3, Data(100)), Data(100))->code));
  EXPECT_NE(Function::Get(first.code), Function::Get(OutlineOf(Affine(5, offset))->code));
}

TEST(OutlineTest, WorkOnCapturesAloneStaysOutside) {
  const Var captured = Data(1);
  const Outline outline = OutlineOf([&](const Var& x) -> std::vector<Var> {
                            return {Apply(Op::kMul, x, Apply(Op::kExp, captured))};
                          }).value();
  EXPECT_EQ(ToString(outline.code.body),
            "  %0 = parameter[0] : Float32\n"
            "  %1 = parameter[1] : Float32\n"
            "  %2 = mul %0 %1 : Float32\n"
            "  %3 = return %2\n");
}

TEST(OutlineTest, CodeWhoseLanesSeeEachOtherIsNoFunction) {
  const Var target = Data(8);
  const Var index = Data(8, Type::kUInt32);
  const auto read = [&](const Var& array) {
    return trace::Gather(array, index, trace::True(kCpu));
  };
  EXPECT_FALSE(OutlineOf(
      [](const Var& x) -> std::vector<Var> { return {trace::Reduce(ReduceOp::kAdd, x)}; }));
  EXPECT_FALSE(
      OutlineOf([&](const Var& x) -> std::vector<Var> { return {read(Apply(Op::kSin, x))}; }));
  EXPECT_FALSE(OutlineOf([&](const Var& x) -> std::vector<Var> {
    return {read(ScatterInto(target, ReduceOp::kAdd, x))};
  }));
  EXPECT_FALSE(OutlineOf([&](const Var& x) -> std::vector<Var> {
    return {ScatterInto(ScatterInto(target, ReduceOp::kNone, x), ReduceOp::kNone, x)};
  }));
}

TEST(OutlineTest, AFunctionKnowsItsEffectsAndWhatEachResultNeeds) {
  const Var target = Data(3);
  const Var factor = Data(1);
  const auto function =
      Function::Get(OutlineOf([&](const Var& x) -> std::vector<Var> {
                      const Var written =
                          ScatterInto(ScatterInto(target, ReduceOp::kMax, x), ReduceOp::kMax, x);
                      return {written, Apply(Op::kMul, x, factor)};
                    })->code);
  EXPECT_EQ(function->written(0), 1);
  EXPECT_EQ(function->written(1), kNoParameter);
  EXPECT_EQ(function->parameters()[1].op, ReduceOp::kMax);
  EXPECT_EQ(function->needs(0), absl::Span<const uint32_t>({0, 1}));
  EXPECT_EQ(function->needs(1), absl::Span<const uint32_t>({0, 2}));
}

TEST(InlineTest, ASmallFunctionGivesTheNodesThatTracingWould) {
  const Var offset = Data(1);
  const Var x = Data(8);
  const auto function = Function::Get(OutlineOf(Affine(3, offset))->code);
  EXPECT_EQ(Call(function, trace::True(kCpu), {x, offset}), Affine(3, offset)(x));
}

TEST(InlineTest, ALargeFunctionIsCalled) {
  const auto function = Function::Get(OutlineOf([](Var x) -> std::vector<Var> {
                                        for (int i = 0; i < 10; ++i) x = Apply(Op::kSin, x);
                                        return {x};
                                      })->code);
  const Var result = Call(function, trace::True(kCpu), {Data(8)})[0];
  EXPECT_EQ(result.node()->operands()[0]->op, Op::kCall);
}

TEST(LiftTest, LiteralsThatDifferBecomeParameters) {
  const Var seven = trace::Literal(kCpu, Type::kFloat32, 0x40e00000);
  FunctionCode code = OutlineOf(Affine(2, seven))->code;
  const std::vector<LiftedLiteral> lifted =
      LiftLiterals(code, {code.constants, OutlineOf(Affine(4, seven))->code.constants});
  ASSERT_EQ(lifted.size(), 1);
  EXPECT_EQ(lifted[0].values, (std::vector<Bits>{0x40000000, 0x40800000}));
  EXPECT_EQ(Function::Get(code)->parameters().size(), 2);
}

TEST(LiftTest, ALiteralThatKeepsChangingStopsMakingFunctions) {
  const auto function_for = [](double factor) {
    FunctionCode code =
        OutlineOf(Affine(factor, Data(1, Type::kFloat64)), Data(8, Type::kFloat64))->code;
    LiftChangingLiterals(code);
    return Function::Get(code);
  };
  EXPECT_NE(function_for(2), function_for(3));
  function_for(4);
  EXPECT_EQ(function_for(5), function_for(6));
}

TEST(VerifyTest, AMalformedFunctionIsRefused) {
  const FunctionCode code = OutlineOf(Affine(3, Data(1)))->code;
  const auto broken = [&](void (*change)(Program&)) {
    Program body = code.body;
    change(body);
    return body;
  };
  EXPECT_NO_THROW(Verify(code.body, kInFunction));
  EXPECT_THROW(Verify(code.body, kInGraph), Error);
  EXPECT_THROW(
      Verify(broken([](Program& body) { body.steps[0].type = Type::kInt32; }), kInFunction), Error);
  EXPECT_THROW(Verify(broken([](Program& body) { body.steps[0].op = Op::kLane; }), kInFunction),
               Error);
  EXPECT_THROW(Verify(broken([](Program& body) { body.operand_lists[0] = 4; }), kInFunction),
               Error);
}

}  // namespace

}  // namespace tracejit::transform
