#include "ir/schedule/schedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/base/error.h"
#include "ir/registry/graph.h"
#include "ir/schedule/capture.h"
#include "ir/schedule/verify_plan.h"
#include "ir/trace/builder.h"
#include "ir/trace/call.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"
#include "ir/transform/outline.h"

namespace tracejit::schedule {
namespace {

using trace::Apply;

constexpr BackendId kCpu = BackendId::kCpu;

// Scheduling never looks at contents.
Var Data(uint32_t width, Type type = Type::kFloat32) {
  return trace::FromBuffer(kCpu, type, width,
                           MakeRef<Buffer>(nullptr, width * SizeOf(type), Buffer::Origin::kOwn));
}

Plan PlanFor(absl::Span<const Var> roots, std::string* dump = nullptr) {
  Capture capture;
  EXPECT_EQ(capture.Begin(kCpu, roots), Capture::Status::kBegun);
  const std::vector<uint64_t> order = capture.TraceOrder();
  const std::vector<Bits>& constants = capture.bindings().constants;
  Plan plan = Schedule(capture.program(),
                       {constants, std::vector<bool>(constants.size()), order, 4096, dump});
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

// The function of `code`, whose parameters are those of `arguments` in the order of their first
// use.
std::shared_ptr<const Function> FunctionOf(
    std::vector<Var> arguments,
    const std::function<std::vector<Var>(absl::Span<const Var>)>& code) {
  transform::TracedCode traced;
  traced.first_node = Graph().next_id();
  for (Var& argument : arguments) {
    traced.entrances.push_back({trace::OpaqueCopy(argument), argument});
    argument = traced.entrances.back().inside;
  }
  const std::vector<Var> results = code(arguments);
  return Function::Get(transform::Outliner(traced, results).Finish(results, {})->code);
}

std::shared_ptr<const Function> RootAndFloor() {
  return FunctionOf({Data(8), Data(8)}, [](absl::Span<const Var> x) -> std::vector<Var> {
    return {Apply(Op::kSqrt, x[0]), Apply(Op::kFloor, x[1])};
  });
}

TEST(CallsTest, AFunctionIsLoweredOnceWithOnlyTheResultsThatAreNeeded) {
  Var x = Data(1000);
  const Var unused = Data(1000);
  for (int i = 0; i < 20; ++i)
    x = trace::RecordCall(RootAndFloor(), trace::True(kCpu), {x, unused})[0];
  const Plan plan = PlanFor({x});
  const Kernel& kernel = *plan.launches.at(0).kernel;
  EXPECT_EQ(Count(plan, Op::kCall), 20);
  EXPECT_EQ(Count(plan, Op::kLoad), 1);
  EXPECT_EQ(kernel.functions.size(), 1);
  EXPECT_FALSE(Contains(kernel, Op::kFloor));
}

TEST(CallsTest, APacketTestsAGuardOnce) {
  const Var x = Data(1000);
  const Var mask = Data(1000, Type::kBool);
  const Var result = trace::RecordCall(RootAndFloor(), mask, {x, x})[0];
  EXPECT_EQ(Count(PlanFor({Apply(Op::kMerge, mask, result, x)}), Op::kIf), 1);
}

TEST(CallsTest, CallsThatAddToDifferentArraysShareAFunctionAndALaunch) {
  const auto add = FunctionOf(
      {Data(10), Data(8, Type::kUInt32)}, [](absl::Span<const Var> x) -> std::vector<Var> {
        return {trace::Scatter(ReduceOp::kAdd, x[0], trace::LiteralLike(x[0], 1), x[1],
                               trace::True(kCpu))};
      });
  std::vector<Var> targets = {Data(10), Data(20)};
  for (int i = 0; i < 10; ++i) {
    targets[i % 2] =
        trace::RecordCall(add, trace::True(kCpu), {targets[i % 2], Data(100, Type::kUInt32)})[0];
  }
  const Plan plan = PlanFor(targets);
  ASSERT_EQ(plan.launches.size(), 1);
  EXPECT_EQ(plan.launches[0].kernel->functions.size(), 1);
  EXPECT_EQ(plan.launches[0].setups.size(), 2);
}

TEST(PassesTest, EachIsDumped) {
  std::string dump;
  PlanFor({Apply(Op::kSqrt, Data(10))}, &dump);
  for (const char* part : {"after capture:\n  %0 = data", "after liveness:", "task 0 on w1: %1*",
                           "after storage:", "%1 is in m1", "after lowering:"}) {
    EXPECT_NE(dump.find(part), dump.npos) << part << " is not in\n" << dump;
  }
}

TEST(PassesTest, APlanThatReleasesStorageTooSoonIsRefused) {
  const Var x = Data(10);
  const Var quotient = Apply(Op::kDiv, x, trace::Reduce(ReduceOp::kAdd, x));
  Plan plan = PlanFor({quotient});
  Capture capture;
  capture.Begin(kCpu, {quotient});
  EXPECT_NO_THROW(Verify(plan, capture.program()));
  plan.launches[0].releases = plan.launches[1].releases;
  EXPECT_THROW(Verify(plan, capture.program()), Error);
  capture.End({});
}

}  // namespace
}  // namespace tracejit::schedule
