#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <thread>
#include <vector>

#include "ad/function/control_flow.h"
#include "ad/rules/memory.h"
#include "ad/rules/reduce.h"
#include "ad/sweep/gradient.h"
#include "ad/sweep/transform.h"
#include "ad/tape/ops.h"
#include "ad/tape/tape.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

using Map = std::function<Value(const Value&)>;

constexpr BackendId kCpu = BackendId::kCpu;

Value Array(const std::vector<double>& values) {
  return runtime::Upload(kCpu, Type::kFloat64, values.size(), values.data());
}
double At(const Value& x, uint32_t i = 0) {
  return ToDouble(x.type(), runtime::ReadElement(x.var(), i));
}

// The derivative of the sum of an elementwise function.
Map Derivative(const Map& f, Mode mode) {
  return [=](const Value& x) {
    const Value watched = Watch(x);
    const Value y = f(watched);
    return (mode == Mode::kForward ? Pushforward : Pullback)({watched}, {y}, {Like(y, 1)})[0];
  };
}

// Applies `step` to each lane as often as `trips` says.
Value Iterate(const Value& x, const Value& trips, const Map& step) {
  const Ref<Slot> i = MakeRef<Slot>(Like(trips, 0), false);
  const Ref<Slot> y = MakeRef<Slot>(x, true);
  LoopRecorder loop(kCpu, {i, y}, {"i", "y"});
  return (*loop.Finish((i->value < trips).var(), {i->value + 1, step(y->value)}))[1];
}

TEST(PartialsTest, EveryOpMatchesFiniteDifferencesInTwoOrders) {
  for (int code = 0; code < kOpCount; ++code) {
    const auto op = static_cast<Op>(code);
    if (!IsElementwise(op) || !IsIn(Type::kFloat64, Info(op).types) || IsComparison(op) ||
        IsConversion(op) || op == Op::kSelect) {
      continue;
    }
    Map f = [op](const Value& x) {
      if (Info(op).arity == 1) return Apply(op, op == Op::kAcosh ? x + 1 : x);
      return Info(op).arity == 2 ? Apply(op, x, 1 - x * x) : Apply(op, x, x * x, 1 - x);
    };
    for (const Mode mode : {Mode::kBackward, Mode::kForward}) {
      const Value y = f(Array({0.3 - 1e-6, 0.3 + 1e-6}));
      f = Derivative(f, mode);
      EXPECT_NEAR(At(f(Array({0.3}))), (At(y, 1) - At(y, 0)) / 2e-6, 1e-6) << Name(op);
    }
  }
}

TEST(PartialsTest, TheSideThatIsNotTakenSpoilsNoOrder) {
  const Map f = [](const Value& x) { return Select(x > 0, Apply(Op::kSqrt, x), x * x * x); };
  for (const Mode inner : {Mode::kForward, Mode::kBackward}) {
    for (const Mode outer : {Mode::kForward, Mode::kBackward}) {
      const Value second = Derivative(Derivative(f, inner), outer)(Array({-2, 0, 4}));
      EXPECT_EQ(At(second, 0), -12);
      EXPECT_EQ(At(second, 1), 0);
      EXPECT_EQ(At(second, 2), -1.0 / 32);
    }
  }
}

TEST(TransformTest, NestedDerivativesKeepTheirTangentsApart) {
  const Map f = [](const Value& x) {
    return x * Derivative([&](const Value& y) { return x + y; }, Mode::kForward)(Array({1}));
  };
  EXPECT_EQ(At(Derivative(f, Mode::kForward)(Array({1}))), 1);
}

TEST(LoopTest, CheckpointsGiveEachLaneItsOwnTrajectory) {
  const std::vector<double> trips = {0, 1, 1023, 1024, 1025, 2048, 5000};
  const Map f = [&](const Value& x) {
    return Iterate(x, Array(trips), [](const Value& y) { return y - 1e-3 * y * y; });
  };
  const Value gradient =
      Derivative(f, Mode::kBackward)(Array(std::vector<double>(trips.size(), 1)));
  for (uint32_t lane = 0; lane < trips.size(); ++lane) {
    double y = 1;
    double slope = 1;
    for (int i = 0; i < trips[lane]; ++i, y -= 1e-3 * y * y) slope *= 1 - 2e-3 * y;
    EXPECT_NEAR(At(gradient, lane), slope, 1e-12) << trips[lane];
  }
}

TEST(LoopTest, ThirdDerivativesPassThroughALoop) {
  Map f = [](const Value& x) {
    return Iterate(x, Array({4, 2}), [&](const Value& y) { return y * x; });
  };
  for (int order = 0; order < 3; ++order) f = Derivative(f, Mode::kBackward);
  const Value third = f(Array({2, 3}));
  EXPECT_EQ(At(third, 0), 5 * 4 * 3 * 2 * 2);
  EXPECT_EQ(At(third, 1), 3 * 2 * 1);
}

TEST(ScatterTest, AProductHasItsGradientAtAZeroFactor) {
  const Value factors = Watch(Array({3, 0, 5}));
  const Value product = ScatterUnchecked(ReduceOp::kMul, Array({2}), factors,
                                         trace::Literal(kCpu, Type::kUInt32, 0), trace::True(kCpu));
  const Value gradient = Pullback({factors}, {product}, {Like(product, 1)})[0];
  EXPECT_EQ(At(gradient, 0), 0);
  EXPECT_EQ(At(gradient, 1), 30);
}

TEST(TapeTest, ARecordedGradientLeavesNoCycle) {
  const size_t before = TapeNode::LiveCount();
  {
    const Value x = EnableGrad(Array({2}));
    PropagateFrom(Mode::kBackward, {x * x * x}, kDefaultTraversal | kCreateGraph);
    EXPECT_TRUE(GradEnabled(Grad(x)));
  }
  EXPECT_EQ(TapeNode::LiveCount(), before);
}

TEST(TapeTest, ALongChainIsDifferentiatedAndFreedWithoutRecursion) {
  const Value x = EnableGrad(Array({1}));
  Value y = x;
  for (int i = 0; i < 300'000; ++i) y = -y;
  PropagateFrom(Mode::kBackward, {y}, kClearInterior);
  EXPECT_EQ(At(Grad(x)), 1);
}

TEST(ThreadTest, ThreadsDifferentiateThroughSharedValuesWhileCachesAreCleared) {
  const Value shared = Apply(Op::kExp, EnableGrad(Array({0, 0, 0})));
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int t = 0; t < 8; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 100; ++i) {
        const Value x = Watch(Array({1.0 * t}));
        const Value y = Reduce(ReduceOp::kAdd,
                               Iterate(shared, Array({2}), [&](const Value& y) { return y * x; }));
        EXPECT_EQ(At(Pullback({x}, {y}, {Like(y, 1)})[0]), 6 * t);
        if (t == 0) runtime::ClearCaches();
      }
    });
  }
}

}  // namespace
}  // namespace tracejit::ad
