#include "ad/function/call.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <vector>

#include "ad/rules/memory.h"
#include "ad/sweep/transform.h"
#include "ad/tape/ops.h"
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

double At(const Value& x, uint32_t i) {
  return ToDouble(x.type(), runtime::ReadElement(x.var(), i));
}

Outline OutlineOf(const Map& f, const Value& x) {
  TracedCode traced = TracedCode::Begin();
  const Value inside(trace::OpaqueCopy(x.var()), x.tape());
  traced.primal.entrances.push_back({inside.var(), x.var()});
  return MakeOutline(traced, {f(inside)}, Outputs::kComputed).value();
}

Value Called(const Map& f, const Value& x) {
  Outline outline = OutlineOf(f, x);
  const auto function = TakeFunction(outline);
  const Var guard = trace::Broadcast(trace::True(kCpu), outline.primal.width);
  return Call(function, guard, outline.primal.arguments, outline.inputs)[0];
}

// The derivative of the sum of `f`.
Map Derivative(const Map& f, bool forward) {
  return [=](const Value& x) {
    const Value watched = Watch(x);
    const Value y = f(watched);
    return (forward ? Pushforward : Pullback)({watched}, {y}, {Like(y, 1)})[0];
  };
}

// The exponential, in enough operations that it is not inlined.
Value LongExp(const Value& x) {
  Value product = Like(x, 1);
  for (const double share : {0.1, 0.15, 0.2, 0.25, 0.3})
    product = product * Apply(Op::kExp, x * share);
  return product;
}

TEST(CallTest, HasDerivativesOfEveryOrderInAnyMixOfModes) {
  for (unsigned modes = 0; modes < 8; ++modes) {
    Map f = [](const Value& x) {
      return Called([](const Value& y) { return Called(LongExp, y * 2); }, x);
    };
    for (unsigned order = 0; order < 3; ++order) f = Derivative(f, (modes >> order & 1) != 0);
    EXPECT_NEAR(At(f(Array({0.1, 0.5})), 1), 8 * std::exp(1.0), 1e-9) << modes;
  }
}

TEST(CallTest, EqualCodeSharesItsDerivatives) {
  const auto function = [](const Map& f) {
    Outline outline = OutlineOf(f, Watch(Array({1, 2})));
    return TakeFunction(outline);
  };
  const Map square = [](const Value& x) { return x * x; };
  const Map half_detached = [](const Value& x) { return x * x.var(); };
  EXPECT_EQ(&function(square)->Backward({true}, {true}, false),
            &function(square)->Backward({true}, {true}, false));
  EXPECT_EQ(function(square)->primal(), function(half_detached)->primal());
  EXPECT_NE(function(square), function(half_detached));
}

TEST(CallTest, TheGradientOfACapturedTableIsScatteredBackToSecondOrder) {
  const Value positions = Array({2, 0, 2});
  const Map f = [&](const Value& table) {
    return Called(
        [&](const Value& at) {
          return LongExp(GatherUnchecked(table, Cast(at, Type::kUInt32).var()));
        },
        positions);
  };
  for (const Map& derivative : {Derivative(f, false), Derivative(Derivative(f, false), false),
                                Derivative(Derivative(f, false), true)}) {
    const Value gradient = derivative(Array({0.5, 1, 1.5, 2}));
    EXPECT_NEAR(At(gradient, 0), std::exp(0.5), 1e-9);
    EXPECT_EQ(At(gradient, 1), 0);
    EXPECT_NEAR(At(gradient, 2), 2 * std::exp(1.5), 1e-9);
  }
}

}  // namespace

}  // namespace tracejit::ad
