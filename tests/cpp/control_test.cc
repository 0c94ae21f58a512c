#include <functional>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/cpp/testing.h"

namespace tracejit::test {
namespace {

using Control = InBothModes;
INSTANTIATE_TEST_SUITE_P(Modes, Control, testing::Bool());

template <typename Integer>
struct Orbit {
  Integer value;
  Integer steps = 0;
  TRACEJIT_STRUCT(value, steps)
};

template <typename Integer>
Integer CollatzSteps(const Integer& start) {
  const auto step = [](Orbit<Integer>& orbit) {
    orbit.value = if_stmt(
        orbit.value % 2 == 0, [&] { return orbit.value / 2; },
        [&] { return (3 * orbit.value) + 1; });
    ++orbit.steps;
  };
  return while_loop(
             Orbit<Integer>{start}, [](const auto& orbit) { return orbit.value != 1; }, step)
      .steps;
}

TEST_P(Control, EachLaneRunsItsOwnNumberOfIterations) {
  EXPECT_THAT(CollatzSteps(UInt32{1, 6, 27}), Holds({0, 8, 111}));
  EXPECT_EQ(CollatzSteps(27U), 111);
}

TEST_P(Control, CapturedArraysChangeInTheRunningLanesOnly) {
  const UInt32 n = {0, 1, 3};
  UInt32 i = 0;
  Array2f total;
  auto visits = zeros<UInt32>(3);
  while_loop([&] { return i < n; },
             [&] {
               if_stmt(i != 1, [&] { total += Array2f(1, Float(i)); });
               scatter_add(visits, 1, i++);
             });
  EXPECT_THAT(total.x(), Holds({0, 1, 2}));
  EXPECT_THAT(total.y(), Holds({0, 0, 2}));
  EXPECT_THAT(visits, Holds({2, 1, 1}));
}

TEST_P(Control, TiedVariablesAreUpdatedUnderBothNames) {
  UInt32 i = 0;
  Float x = 1;
  while_loop(
      std::tie(i, x), [](const UInt32& k, const Float&) { return k < UInt32{1, 3}; },
      [&](UInt32& k, Float& y) {
        y += x;
        ++k;
      });
  EXPECT_THAT(x, Holds({2, 8}));
}

TEST_P(Control, SwapsAndMovesOfOuterArraysAreMasked) {
  Float a = {1, 2};
  Float b = {10, 20};
  if_stmt(Bool{true, false}, [&] { std::swap(a, b); });
  EXPECT_THAT(a, Holds({10, 2}));
  EXPECT_THAT(b, Holds({1, 20}));

  const auto [i, p, q] = while_loop(
      std::tuple(UInt32(0), a, b), [](auto& k, auto&, auto&) { return k < UInt32{2, 3}; },
      [](auto& k, auto& x, auto& y) {
        std::swap(x, y);
        ++k;
      });
  EXPECT_THAT(p, Holds({10, 20}));
  EXPECT_THAT(q, Holds({1, 2}));
}

TEST_P(Control, AGeneratorAdvancesInTheRunningLanesOnly) {
  PCG32 generator(2);
  scalar::PCG32 first;
  if_stmt(Bool{false, true}, [&] { generator.next_float32(); });
  EXPECT_EQ(generator.next_uint32()[0], first.next_uint32());
  EXPECT_NE(generator.state[1], PCG32(2).state[1]);
}

TEST_P(Control, ASwitchTakesATupleOrAContainer) {
  const UInt32 index = {2, 0, 1};
  const auto mixed = std::tuple([](const Float& x) { return x + 1; },
                                [](const Float&) { return 7; }, [](const Float& x) { return -x; });
  EXPECT_THAT(switch_stmt(index, mixed, Float{1, 2, 3}), Holds({-1, 3, 7}));

  std::vector<std::function<void(Float&, int)>> targets;
  targets.reserve(3);
  for (int k = 0; k < 3; ++k) targets.emplace_back([k](Float& x, int factor) { x += k * factor; });
  Float x = 1;
  switch_stmt(index, targets, x, 10);
  EXPECT_THAT(x, Holds({21, 1, 11}));
  switch_stmt(1, targets, x, 1);
  EXPECT_THAT(x, Holds({22, 2, 12}));

  EXPECT_THAT([&] { return switch_stmt(index + 1, mixed, x).to_vector(); },
              Fails(ErrorCode::kIndex, "index 3"));
  EXPECT_THAT([&] { return switch_stmt(3, mixed, x); }, Fails(ErrorCode::kIndex, "index 3"));
}

TEST_P(Control, PlainResultsGetLanes) {
  EXPECT_THAT(
      if_stmt(Bool{true, false}, [] { return 1.5F; }, [] { return 2.5F; }), Holds({1.5, 2.5}));
}

TEST_P(Control, PlainStateMustNotChange) {
  const auto running = [](const UInt32& i, int) { return i < UInt32{1, 2}; };
  const auto both = [](UInt32& i, int& count) {
    ++i;
    ++count;
  };
  UInt32 i = 0;
  int count = 0;
  EXPECT_THAT([&] { while_loop(std::pair(i, count), running, both); },
              Fails(ErrorCode::kRuntime, "plain number"));
  EXPECT_THAT([&] { while_loop(std::tie(i, count), running, both); },
              Fails(ErrorCode::kRuntime, "plain number"));
  const auto one = [] { return std::vector<Float>(1); };
  const auto two = [] { return std::vector<Float>(2); };
  EXPECT_THAT(([&] { if_stmt(Bool{true, false}, one, two); }),
              Fails(ErrorCode::kRuntime, "differ in size"));
}

struct Unrelated {
  int payload;
};

TEST_P(Control, AnExceptionComesOutAsItWasAndUndoesEverything) {
  Float x = {1, 2};
  const auto nested = [&](const auto& fail) {
    while_loop([&] { return x < 5; },
               [&] {
                 x += 1;
                 if_stmt(x > 2, fail);
               });
  };
  EXPECT_THAT([&] { nested([] { throw Unrelated{7}; }); },
              testing::Throws<Unrelated>(testing::Field(&Unrelated::payload, 7)));
  EXPECT_THAT([&] { nested([] { throw std::domain_error("mine"); }); },
              testing::ThrowsMessage<std::domain_error>("mine"));
  EXPECT_THAT([&] { nested([] { Float()[1]; }); }, Fails(ErrorCode::kIndex, "lane 1"));
  EXPECT_THAT(x, Holds({1, 2}));
}

TEST_P(Control, LoopsAndBranchesHaveSecondDerivatives) {
  // x^n for an odd n, and 2 x^n for an even one.
  const auto power = [](const Float& x) {
    const UInt32 n = {3, 4};
    UInt32 i = 0;
    Float y = 1;
    while_loop([&] { return i < n; },
               [&] {
                 y *= x;
                 ++i;
               });
    return if_stmt(n % 2 == 0, [&] { return 2 * y; }, [&] { return y; });
  };
  const auto slope = [&](const Float& x) { return value_and_grad(power, x).second; };
  const auto [first, second] = jvp(slope, Float{2, 3}, 1);
  EXPECT_THAT(first, Holds({12, 216}));
  EXPECT_THAT(second, Holds({12, 216}));
}

TEST_P(Control, TiedResultsAreOnlyRead) {
  Float a = 1;
  Float b = 2;
  const Bool mask = {true, false};
  EXPECT_THAT(std::get<0>(select(mask, std::tie(a), std::tie(b))), Holds({1, 2}));
  const auto [c] = if_stmt(mask, [&] { return std::tie(a); }, [&] { return std::tie(b); });
  EXPECT_THAT(c, Holds({1, 2}));
  const auto step = [](const auto& carry) { return std::tuple(std::get<0>(carry) * 2); };
  EXPECT_THAT(std::get<0>(scan(step, std::tie(a), 3)), Holds({8}));
  EXPECT_THAT(a, Holds({1}));
}

TEST_P(Control, ResultsOfDifferentTypesArePromoted) {
  const Bool mask = {true, false};
  EXPECT_THAT(if_stmt(mask, [] { return 1; }, [] { return 0.5; }), Holds({1, 0.5}));
  EXPECT_EQ(if_stmt(false, [] { return 1; }, [] { return 0.5; }), 0.5);
  const std::tuple targets([] { return std::pair(UInt32(1), 2); },
                           [] { return std::pair(0.5, 3); });
  const auto [first, second] = switch_stmt(UInt32{0, 1}, targets);
  EXPECT_THAT(first, Holds({1, 0.5}));
  EXPECT_THAT(second, Holds({2, 3}));
}

TEST_P(Control, ALastMaskTurnsLanesOfASwitchOff) {
  const std::tuple targets([](const auto& active) { return select(active, 7, 8); });
  EXPECT_THAT(switch_stmt(UInt32{0, 9}, targets, Bool{true, false}), Holds({7, 0}));
  EXPECT_THAT(switch_stmt(0, targets, Bool{true, false}), Holds({7, 0}));
  EXPECT_EQ(switch_stmt(9, targets, false), 0);
}

TEST_P(Control, AVectorIsReplacedAsStateOrArgumentButNotAsACapture) {
  using Floats = std::vector<Float>;
  const auto more = [](Floats& list, auto&...) { return list[0] < Float{2, 8}; };
  const auto twice = [](Floats& list) { list = Floats{list[0] * 2}; };
  EXPECT_THAT(while_loop(Floats{Float(1)}, more, twice)[0], Holds({2, 8}));

  Floats a = {Float(1)};
  Floats b = {Float(5)};
  const std::tuple targets([](Floats& x, Floats& y) { std::swap(x, y); },
                           [&](Floats& x, Floats&) { twice(x); }, [](Floats&, Floats&) {});
  switch_stmt(UInt32{0, 1, 2}, targets, a, b);
  EXPECT_THAT(a[0], Holds({5, 2, 1}));
  EXPECT_THAT(b[0], Holds({1, 5, 5}));
  const std::tuple grow([](Floats& x) { x.emplace_back(); });
  EXPECT_THAT([&] { switch_stmt(UInt32(0), grow, b); }, Fails(ErrorCode::kRuntime, "size"));

  const auto destroys = Fails(ErrorCode::kRuntime, "destroyed an array");
  Floats list = {Float(1)};
  EXPECT_THAT(([&] { if_stmt(Bool{true, false}, [&] { twice(list); }); }), destroys);
  list = Floats{Float(1)};
  EXPECT_THAT([&] { while_loop([&] { return more(list); }, [&] { twice(list); }); }, destroys);
  list = Floats{Float(1)};
  const auto step = [&](const Float& x) {
    twice(list);
    return x;
  };
  EXPECT_THAT([&] { scan(step, Float(1), 20); }, destroys);
}

TEST(Scan, StacksItsOutputsAndHasDerivatives) {
  Float decay = 0.5;
  enable_grad(decay);
  const auto step = [&](const Float& total, const Float& x) {
    const Float next = (total * decay) + x;
    return std::pair(next, std::tuple(next, Array2f(x, 1)));
  };
  const auto [last, outputs] = scan(step, Float(0), Float{4, 2, 1});
  EXPECT_THAT(std::get<0>(outputs), Holds({4, 4, 3}));
  EXPECT_EQ(std::get<1>(outputs).shape(), (Shape{3, 2, 1}));
  backward(last);
  EXPECT_THAT(grad(decay), Holds({6}));  // Of 4 d^2 + 2 d + 1.
  EXPECT_THAT(scan(step, Float(0), Float{4, 2, 1}, {.reverse = true}).first, Holds({5.25}));
}

TEST(Scan, StepsMayCoupleTheLanes) {
  const auto step = [](const auto& x) { return x + sum(x); };
  EXPECT_THAT(scan(step, Float{1, 2}, 2), Holds({13, 14}));
  EXPECT_EQ(scan(step, 1.0F, 3), 8);
  EXPECT_THAT([&] { return scan(step, Float(1), -1); }, Fails(ErrorCode::kValue, "-1"));
}

}  // namespace
}  // namespace tracejit::test
