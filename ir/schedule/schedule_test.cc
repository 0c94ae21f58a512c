#include "ir/schedule/schedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "ir/schedule/capture.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"

namespace tracejit::schedule {
namespace {

using trace::Apply;

constexpr BackendId kCpu = BackendId::kCpu;

// Scheduling never looks at contents.
Var Data(uint32_t width, Type type = Type::kFloat32) {
  return trace::FromBuffer(kCpu, type, width,
                           MakeRef<Buffer>(nullptr, width * SizeOf(type), Buffer::Origin::kOwn));
}

Plan PlanFor(absl::Span<const Var> roots) {
  Capture capture;
  EXPECT_EQ(capture.Begin(kCpu, roots), Capture::Status::kBegun);
  const std::vector<uint64_t> order = capture.TraceOrder();
  const std::vector<Bits>& constants = capture.bindings().constants;
  Plan plan =
      Schedule(capture.program(), {constants, std::vector<bool>(constants.size()), order, 4096});
  capture.End({});
  return plan;
}

size_t Count(const Plan& plan, Op op) {
  size_t count = 0;
  for (const PlannedLaunch& launch : plan.launches) {
    count += std::ranges::count(launch.kernel->code, op, &Instruction::op);
  }
  return count;
}

TEST(ScheduleTest, ReductionsFuseWithTheirProducerAndWithEachOther) {
  const Var x = Data(1000);
  const Plan plan = PlanFor({trace::Reduce(ReduceOp::kAdd, Apply(Op::kMul, x, x)),
                             trace::Reduce(ReduceOp::kMax, Apply(Op::kAbs, x))});
  EXPECT_EQ(plan.launches.size(), 1);
  EXPECT_EQ(Count(plan, Op::kStore), 0);
}

TEST(ScheduleTest, ScatterAddsShareALaunchAndOverwritesDoNot) {
  const auto launches = [](ReduceOp op) {
    Var target = Data(10);
    for (int i = 0; i < 5; ++i) {
      target = trace::Scatter(op, target, Data(100), Data(100, Type::kUInt32), trace::True(kCpu));
    }
    return PlanFor({target}).launches.size();
  };
  EXPECT_EQ(launches(ReduceOp::kAdd), 1);
  EXPECT_EQ(launches(ReduceOp::kNone), 5);
}

TEST(ScheduleTest, AScatterCopiesItsTargetOnlyIfTheOldVersionCanStillBeRead) {
  Var target = Data(10);
  const Var written =
      trace::Scatter(ReduceOp::kNone, target, Data(3), Data(3, Type::kUInt32), trace::True(kCpu));
  EXPECT_EQ(PlanFor({written}).launches[0].setups.size(), 1);
  target = Var();
  EXPECT_EQ(PlanFor({written}).launches[0].setups.size(), 0);
}

TEST(ScheduleTest, WorkStaysLinearInAChainOfBarriers) {
  constexpr size_t kSteps = 200;
  Var x = Data(1000);
  for (size_t i = 0; i < kSteps; ++i) x = Apply(Op::kDiv, x, trace::Reduce(ReduceOp::kAdd, x));
  EXPECT_LE(Count(PlanFor({x}), Op::kDiv), 4 * kSteps);
}

TEST(ScheduleTest, TheCostlySideOfAMergeCanBeSkipped) {
  const Var x = Data(1000);
  Var costly = x;
  for (int i = 0; i < 10; ++i) costly = Apply(Op::kSqrt, costly);
  const Var mask = Data(1000, Type::kBool);
  EXPECT_EQ(Count(PlanFor({Apply(Op::kMerge, mask, costly, x)}), Op::kIf), 1);
  EXPECT_EQ(Count(PlanFor({Apply(Op::kSelect, mask, costly, x)}), Op::kIf), 0);
}

TEST(ScheduleTest, ALoopWithAUniformTripCountHasNoMasksAndDropsUnusedState) {
  const Var zero = trace::Literal(kCpu, Type::kUInt32, 0);
  const Var x = Data(1000);
  trace::Body body;
  body.scope = Scope::Body(nullptr);
  body.mask = trace::Parameter(body.scope.get(), trace::True(kCpu));
  for (const Var& like : {zero, x, x})
    body.parameters.push_back(trace::Parameter(body.scope.get(), like));
  {
    const ScopedContext inside(body.scope.get(), body.mask, /*strict=*/true);
    const Var& i = body.parameters[0];
    body.results = {Apply(Op::kAdd, i, trace::LiteralLike(i, 1)),
                    Apply(Op::kMul, body.parameters[1], x), Apply(Op::kSqrt, body.parameters[2]),
                    Apply(Op::kLt, i, trace::LiteralLike(i, 9))};
  }
  const Var power = trace::MakeLoop(body, {zero, x, x}, trace::True(kCpu), {}).results[1];
  const Plan plan = PlanFor({power});
  EXPECT_EQ(Count(plan, Op::kRepeat), 1);
  EXPECT_EQ(Count(plan, Op::kSelect) + Count(plan, Op::kAny) + Count(plan, Op::kSqrt), 0);
}

}  // namespace
}  // namespace tracejit::schedule
