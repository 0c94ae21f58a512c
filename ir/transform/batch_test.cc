#include "ir/transform/batch.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "ir/function/print.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/placeholder.h"
#include "ir/trace/subgraph.h"
#include "ir/transform/offset_arrays.h"
#include "ir/transform/outline.h"

namespace tracejit::transform {
namespace {

using trace::Apply;

constexpr BackendId kCpu = BackendId::kCpu;
constexpr uint32_t kSize = 5;

Var Data(uint32_t width, Type type = Type::kFloat32) {
  return trace::FromBuffer(kCpu, type, width,
                           MakeRef<Buffer>(nullptr, width * SizeOf(type), Buffer::Origin::kOwn));
}

// The width of each node with that op under `root`.
std::vector<uint32_t> WidthsOf(Op op, const Var& root) {
  const auto nodes = trace::CopySubgraph({root}, [](const Node&) { return true; }).value();
  std::vector<uint32_t> widths;
  for (const trace::NodeCopy& node : nodes) {
    if (node.op == op) widths.push_back(node.var.width());
  }
  return widths;
}

Var Batched(const Var& placeholder, const Var& result, bool is_summed = false) {
  const Var members = Data(kSize * placeholder.width(), placeholder.type());
  return Batch(kSize, {{placeholder, members}}, {{result, is_summed}})[0];
}

TEST(BatchTest, WhatAllMembersShareIsComputedOnce) {
  const Var x = trace::Placeholder(kCpu, Type::kFloat32, 3);
  const Var y = Batched(x, Apply(Op::kMul, x, Apply(Op::kExp, Data(3))));
  EXPECT_FALSE(y.is_abstract());
  EXPECT_EQ(WidthsOf(Op::kExp, y), std::vector<uint32_t>{3});
  EXPECT_EQ(WidthsOf(Op::kMul, y), std::vector<uint32_t>{3 * kSize});
}

TEST(BatchTest, MembersAddIntoOneArrayIfOnlyItsSumIsWanted) {
  const Var index = trace::Placeholder(kCpu, Type::kUInt32, 2);
  const Var sum =
      Apply(Op::kNeg, trace::Scatter(ReduceOp::kAdd, Data(100), Data(2), index, trace::True(kCpu)));
  EXPECT_EQ(WidthsOf(Op::kScatter, Batched(index, sum)), std::vector<uint32_t>{100 * kSize});
  EXPECT_EQ(WidthsOf(Op::kScatter, Batched(index, sum, true)), std::vector<uint32_t>{100});
}

TEST(BatchTest, AOneHotVectorTakesNoProduct) {
  const Routine product = {.kind = Routine::Kind::kMatmul, .outer = 7, .length = 4};
  const Var position = trace::Placeholder(kCpu, Type::kUInt32, 1);
  const auto routines = [&](Op comparison) {
    const Var vector =
        trace::Cast(Apply(comparison, trace::Lanes(kCpu, 4), position), product.type);
    return WidthsOf(Op::kRoutine,
                    Batched(position, trace::RunRoutine(product, {Data(28), vector})));
  };
  EXPECT_EQ(routines(Op::kLt), std::vector<uint32_t>{7 * kSize});
  EXPECT_TRUE(routines(Op::kEq).empty());
}

TEST(OffsetArraysTest, TheOffsetIsALastParameterThatMovesTheIndex) {
  const Var table = Data(8);
  const Var argument = Data(4, Type::kUInt32);
  TracedCode traced;
  traced.first_node = Graph().next_id();
  const Var index = trace::OpaqueCopy(argument);
  traced.entrances.push_back({index, argument});
  const Var result = trace::Gather(table, index, trace::True(kCpu));
  const Outline outline = Outliner(traced, {result}).Finish({result}, {}).value();
  std::vector<bool> chosen;
  chosen.reserve(outline.arguments.size());
  for (const Var& each : outline.arguments) chosen.push_back(each == table);

  const auto function = OffsetArrays(Function::Get(outline.code), chosen);
  const Program& body = function->body();
  ASSERT_EQ(function->parameters().size(), chosen.size() + 1) << ToString(body);
  const StepId moved = body.operands(function->results()[0])[1];
  EXPECT_EQ(body[moved].op, Op::kAdd);
  EXPECT_EQ(std::ranges::count(body.operands(moved), function->parameters().back().step), 1);
}

}  // namespace
}  // namespace tracejit::transform
