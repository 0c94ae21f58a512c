// External calls, from the graph to both tiers of the CPU.

#include "ir/trace/external.h"

#include <gtest/gtest.h>

#include <atomic>
#include <memory>
#include <vector>

#include "backends/runtime/transfer.h"
#include "ir/base/flags.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"

namespace tracejit::runtime {
namespace {

using trace::Apply;

constexpr BackendId kCpu = BackendId::kCpu;

// Gives the quotient and the remainder of its argument.
class Divide final : public External {
 public:
  explicit Divide(uint32_t divisor) : divisor_(divisor) {}

  void Run(ExternalRows rows) const noexcept override {
    for (uint32_t lane = 0; lane < rows.lanes(); ++lane) {
      if (!rows.is_active(lane)) continue;
      const auto number = rows.argument<uint32_t>(0, lane);
      rows.set_result(0, lane, number / divisor_);
      rows.set_result(1, lane, number % divisor_);
      ++lanes_seen;
    }
  }

  mutable std::atomic<uint32_t> lanes_seen = 0;

 private:
  uint32_t divisor_;
};

Var Constant(uint32_t value) { return trace::Literal(kCpu, Type::kUInt32, value); }

std::vector<uint32_t> Read(const Var& var) {
  std::vector<uint32_t> values(var.width());
  Download(var, values.data());
  return values;
}

class ExternalTest : public testing::TestWithParam<Flag> {
  const ScopedFlag tier_ = ScopedFlag(GetParam(), true);
};

INSTANTIATE_TEST_SUITE_P(Tiers, ExternalTest,
                         testing::Values(Flag::kForceInterpreter, Flag::kForceCompiler));

TEST_P(ExternalTest, RunsOnceForEachActiveLaneAndGivesZeroInTheOthers) {
  for (const uint32_t width : {1, 5, 70, 3001}) {
    // One kernel serves each new object.
    const auto divide = std::make_shared<Divide>(width + 2);
    const Var lane = trace::Lanes(kCpu, width);
    const Var even = Apply(Op::kEq, Apply(Op::kAnd, lane, Constant(1)), Constant(0));
    const Var number = Apply(Op::kAdd, Apply(Op::kMul, lane, lane), Constant(100));
    const std::vector<Var> results =
        trace::RecordExternal(trace::MakeHandle(divide), even, {number}, 2);
    const std::vector<uint32_t> quotients = Read(results[0]);
    const std::vector<uint32_t> remainders = Read(results[1]);
    for (uint32_t i = 0; i < width; ++i) {
      ASSERT_EQ(quotients[i], i % 2 == 0 ? (i * i + 100) / (width + 2) : 0);
      ASSERT_EQ(remainders[i], i % 2 == 0 ? (i * i + 100) % (width + 2) : 0);
    }
    EXPECT_EQ(divide->lanes_seen, (width + 1) / 2);
  }
}

TEST_P(ExternalTest, ALoopAddsUpDigits) {
  const Var handle = trace::MakeHandle(std::make_shared<Divide>(10));
  const Var number = Apply(Op::kMul, trace::Lanes(kCpu, 500), Constant(37));
  trace::Body body = {Scope::Body(nullptr), {}, {}, {}};
  body.mask = trace::Parameter(body.scope.get(), trace::True(kCpu));
  body.parameters = {trace::Parameter(body.scope.get(), number),
                     trace::Parameter(body.scope.get(), Constant(0))};
  {
    const ScopedContext context(body.scope.get(), body.mask, /*strict=*/false);
    const std::vector<Var> parts =
        trace::RecordExternal(handle, body.mask, {body.parameters[0]}, 2);
    body.results = {parts[0], Apply(Op::kAdd, body.parameters[1], parts[1]),
                    Apply(Op::kNe, body.parameters[0], Constant(0))};
  }
  const std::vector<uint32_t> sums =
      Read(trace::MakeLoop(body, {number, Constant(0)}, trace::True(kCpu), {}).results[1]);
  for (uint32_t i = 0; i < sums.size(); ++i) {
    uint32_t expected = 0;
    for (uint32_t rest = 37 * i; rest != 0; rest /= 10) expected += rest % 10;
    ASSERT_EQ(sums[i], expected);
  }
}

TEST_P(ExternalTest, APendingCallKeepsItsObjectAlive) {
  auto divide = std::make_shared<Divide>(2);
  const std::weak_ptr<Divide> watch = divide;
  const Var half = trace::RecordExternal(trace::MakeHandle(std::move(divide)), trace::True(kCpu),
                                         {trace::Lanes(kCpu, 4)}, 2)[0];
  EXPECT_FALSE(watch.expired());
  EXPECT_EQ(Read(half), (std::vector<uint32_t>{0, 0, 1, 1}));
  EXPECT_TRUE(watch.expired());
}

}  // namespace
}  // namespace tracejit::runtime
