#include <cmath>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "tests/cpp/testing.h"

namespace tracejit::test {
namespace {

struct Parameters {
  Array2f weights;
  TensorXf table;
  UInt32 index;
  float constant = 3;
  TRACEJIT_STRUCT(weights, table, index, constant)
};

Parameters Make() { return {{Float{1, 2}, 5}, TensorXf(Float{10, 20}, {2}), UInt32{1, 1}}; }

Float Model(const Parameters& p) {
  return prod(p.weights) * gather<Float>(p.table.array(), p.index) * p.constant;
}

void ExpectGradient(const Parameters& gradient) {
  EXPECT_THAT(gradient.weights.x(), Holds({300, 300}));
  EXPECT_THAT(gradient.weights.y(), Holds({180}));
  EXPECT_THAT(gradient.table, Holds({0, 45}));
  EXPECT_EQ(gradient.constant, 0);
}

TEST(Autodiff, BackwardReachesEachFloatOfAStruct) {
  Parameters p = Make();
  enable_grad(p);
  backward(Model(p));
  ExpectGradient(grad(p));
  clear_grad(p);
  EXPECT_THAT(grad(p.table), Holds({0, 0}));
}

TEST(Autodiff, TransformsLeaveStoredGradientsAlone) {
  const Parameters p = Make();
  const auto [value, gradient] = value_and_grad(Model, p);
  ExpectGradient(gradient);
  EXPECT_THAT(value, Holds({300, 600}));
  EXPECT_FALSE(grad_enabled(p, value, gradient));

  const auto [pair, pullback] =
      vjp([](const Float& a, const Float& b) { return Array2f(a * b, a); },
          std::tuple(Float(2), Float(3)));
  EXPECT_THAT(std::get<0>(pullback({1, 10})), Holds({13}));
  EXPECT_THAT(std::get<1>(pullback({1, 10})), Holds({2}));
  EXPECT_THAT(jvp(Model, p, Parameters{{1, 0}, 0, 0}).second, Holds({300, 300}));
}

TEST(Autodiff, SeedsAreKeptOrSet) {
  Float x = {1, 2};
  enable_grad(x);
  const Float y = x * x;
  set_grad(x, Float{1, 10});
  accum_grad(x, 1);
  EXPECT_THAT(forward_to(y, ADFlag::kClearInput), Holds({4, 44}));
  set_grad(y, 3);
  backward_from(y);
  EXPECT_THAT(grad(x), Holds({6, 12}));
  EXPECT_THAT(([&] { set_grad(x, Float{1, 2, 3}); }), Fails(ErrorCode::kRuntime, "size 3"));
  EXPECT_THAT([] { backward(Float(1)); }, Fails(ErrorCode::kRuntime, "enable_grad()"));
}

TEST(Autodiff, ScopesAndCopiesDecideWhatIsTracked) {
  Float x = 2;
  enable_grad(x);
  Float copy;
  {
    const SuspendGrad suspended;
    copy = Float(x);
    EXPECT_FALSE(grad_enabled(x * 2));
    const ResumeGrad resumed(x);
    EXPECT_TRUE(grad_enabled(x * 2));
  }
  EXPECT_TRUE(grad_enabled(copy));
  backward((detach(x) * x) + replace_grad(Float(0), 5 * x));
  EXPECT_THAT(grad(x), Holds({7}));
}

template <typename T>
T RoundedCube(const T& x) {
  return custom_jvp(
      "rounded_cube", [](const T& v) { return round(v * v * v); },
      [](const T& v, const T&, const T& tangent) { return 3 * v * v * tangent; }, x);
}

TEST(Autodiff, ACustomRuleGivesAllOrders) {
  const auto slope = [](const Float& x) { return value_and_grad(RoundedCube<Float>, x).second; };
  const auto [first, second] = value_and_grad(slope, Float{1.5, 2});
  EXPECT_THAT(first, Holds({6.75, 12}));
  EXPECT_THAT(second, Holds({9, 12}));
  EXPECT_THAT(RoundedCube(Float(1.5)), Holds({3}));
  EXPECT_EQ(RoundedCube(1.5F), 3);
}

TEST(Autodiff, WhatARuleThrowsComesOutOfTheTraversal) {
  Float x = 1;
  enable_grad(x);
  const auto rule = [](const Float&, const Float&, const Float&) -> Float {
    throw std::range_error("no rule");
  };
  const Float y = custom_jvp("f", [](const Float& v) { return v; }, rule, x);
  EXPECT_THAT([&] { backward(y); }, testing::ThrowsMessage<std::range_error>("no rule"));
  EXPECT_THAT([&] { custom_jvp("f", [&](const Float& v) { return v * x; }, rule, x); },
              Fails(ErrorCode::kRuntime, "captures"));
}

TEST(Autodiff, TiedVariablesAreOnlyRead) {
  Float a = 3;
  Float b = 5;
  enable_grad(a, b);
  backward(a * b);
  EXPECT_THAT(std::get<0>(grad(std::tie(a, b))), Holds({5}));
  EXPECT_THAT(std::get<0>(grad(std::pair(std::tie(b), a)).first), Holds({3}));
  const auto product = [](const Float& x, const Float& y) { return x * y; };
  EXPECT_THAT(std::get<1>(value_and_grad(product, std::tie(a, b)).second), Holds({3}));
  EXPECT_FALSE(grad_enabled(detach(std::tie(a))));
  EXPECT_THAT(std::get<0>(replace_grad(std::tie(a), std::tie(b))), Holds({3}));

  struct View {
    Float& array;
    TRACEJIT_STRUCT(array)
  };
  EXPECT_THAT([&] { grad(View{a}); }, Fails(ErrorCode::kType, "by value"));
  EXPECT_TRUE(grad_enabled(a));
  EXPECT_THAT(a, Holds({3}));
  EXPECT_THAT(b, Holds({5}));
}

TEST(Autodiff, PlainFloatsAreNoInputs) {
  static_assert(detail::kHasPlainFloats<std::tuple<Float, std::pair<int, scalar::Array3f>>>);
  static_assert(!detail::kHasPlainFloats<std::tuple<Parameters, int>>);
  struct Numbers {
    float x;
    TRACEJIT_STRUCT(x)
  };
  EXPECT_THAT([] { value_and_grad([](const Numbers& n) { return Float(n.x); }, Numbers{3}); },
              Fails(ErrorCode::kType, "no traced array"));
}

}  // namespace
}  // namespace tracejit::test
