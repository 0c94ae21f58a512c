// Expected values are those of the same code run for one lane at a time.

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <vector>

#include "ad/function/access.h"
#include "ad/function/region.h"
#include "ad/tape/ops.h"
#include "array/control/branches.h"
#include "array/control/func.h"
#include "array/control/loops.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

using Numbers = std::vector<uint32_t>;
constexpr BackendId kCpu = BackendId::kCpu;

ArrayRef Leaf(const ad::Value& value) {
  return MakeLeaf(ArrayType::Flat(kCpu, false, value.type()), value);
}
ArrayRef Make(const Numbers& numbers) {
  return Leaf(runtime::Upload(kCpu, Type::kUInt32, numbers.size(), numbers.data()));
}
Numbers Read(const ArrayRef& array) {
  Numbers numbers(array->value.width());
  runtime::Download(array->value.var(), numbers.data());
  return numbers;
}
void Add(const ArrayRef& array, double amount) { ad::Rebind(*array, array->value + amount); }
void Count(const ArrayRef& bins, const ad::Value& index) {
  ad::Scatter(ReduceOp::kAdd, *bins, ad::Like(index, 1), index.var(), trace::True(kCpu));
}
ArrayRef IsPositive(Arrays& state) { return Leaf(state[0]->value > 0); }
Arrays Nothing(const Arrays& /*arguments*/) { return {}; }

class ControlTest : public testing::TestWithParam<Mode> {};
INSTANTIATE_TEST_SUITE_P(Modes, ControlTest, testing::Values(Mode::kSymbolic, Mode::kEvaluated));

TEST_P(ControlTest, ALoopUpdatesInPlaceWhatItNeverReplaces) {
  const Arrays state = {Make({0, 1, 3}), Make({1})};
  const auto body = [](Arrays& next) {
    ad::Rebind(*next[0], next[0]->value - 1);
    next[1] = Leaf(next[1]->value * 2);
  };
  const Arrays results = WhileLoop(state, IsPositive, body, {.mode = GetParam()});
  EXPECT_EQ(results[0].get(), state[0].get());
  EXPECT_EQ(Read(state[0]), (Numbers{0, 0, 0}));
  EXPECT_EQ(Read(results[1]), (Numbers{1, 2, 8}));
  EXPECT_EQ(Read(state[1]), Numbers{1});
}

TEST_P(ControlTest, ALoopCarriesWhatItsConditionAndBodyCapture) {
  const ArrayRef tests = Make({0});
  const ArrayRef bins = Make({0, 0, 0, 0});
  const auto condition = [&](Arrays& state) {
    Add(tests, 1);
    return IsPositive(state);
  };
  const auto body = [&](Arrays& state) {
    Count(bins, state[0]->value);
    state[0] = Leaf(state[0]->value - 1);
  };
  WhileLoop({Make({0, 1, 3})}, condition, body, {.mode = GetParam()});
  EXPECT_EQ(Read(tests), (Numbers{1, 2, 4}));
  EXPECT_EQ(Read(bins), (Numbers{0, 2, 1, 1}));
}

TEST_P(ControlTest, StateThatIsCapturedTooIsOneArray) {
  const ArrayRef x = Make({0});
  const auto body = [&](Arrays& state) {
    Add(x, 1);
    Add(state[1], 10);
    state[0] = Leaf(state[0]->value - 1);
  };
  WhileLoop({Make({0, 1, 3}), x}, IsPositive, body, {.mode = GetParam()});
  EXPECT_EQ(Read(x), (Numbers{0, 11, 33}));
}

TEST_P(ControlTest, ABranchMergesResultsAndCapturesAndUndoesArguments) {
  const ArrayRef x = Make({1, 2, 3});
  const ArrayRef captured = Make({0});
  const Arm on_true = [&](const Arrays& arguments) {
    Add(arguments[0], 10);
    Add(captured, 5);
    return Arrays{Leaf(arguments[0]->value * 2)};
  };
  const Arm on_false = [](const Arrays& arguments) { return arguments; };
  const Arrays results = IfStmt({x}, *Leaf(x->value > 1), on_true, on_false, {.mode = GetParam()});
  EXPECT_EQ(Read(results[0]), (Numbers{1, 24, 26}));
  EXPECT_EQ(Read(captured), (Numbers{0, 5, 5}));
  EXPECT_EQ(Read(x), (Numbers{1, 2, 3}));
}

TEST_P(ControlTest, ScattersOfALoopInABranchReachOtherLanes) {
  const ArrayRef n = Make({0, 1, 2});
  const ArrayRef bins = Make({0, 0, 0});
  const auto body = [](Arrays& state) {
    state[0] = Leaf(state[0]->value - 1);
    Count(state[1], state[0]->value);
  };
  const Arm loop = [&](const Arrays& arguments) {
    return Arrays{WhileLoop(arguments, IsPositive, body, {.mode = GetParam()})[1]};
  };
  IfStmt({n, bins}, *Leaf(n->value > 0), loop, [&](const Arrays&) { return Arrays{bins}; });
  EXPECT_EQ(Read(bins), (Numbers{2, 1, 0}));
}

TEST_P(ControlTest, ASwitchRunsEachDistinctTargetOnce) {
  int calls = 0;
  const Arm twice = [&](const Arrays& arguments) {
    ++calls;
    return Arrays{Leaf(arguments[0]->value * 2)};
  };
  const Arm same = [](const Arrays& arguments) { return arguments; };
  const ArrayRef x = Make({1, 2, 3, 4});
  const Arrays results = Switch(*Make({0, 1, 2, 9}), *Leaf(x->value < 4), {&twice, &same, &twice},
                                {x}, {.mode = GetParam()});
  EXPECT_EQ(Read(results[0]), (Numbers{2, 2, 6, 0}));
  EXPECT_EQ(calls, 1);
}

TEST_P(ControlTest, AnExceptionUndoesTheArmsBeforeIt) {
  const ArrayRef x = Make({0, 1});
  const ArrayRef bins = Make({0, 0, 0});
  const Arm change = [&](const Arrays&) {
    Count(bins, x->value);
    Add(x, 1);
    return Arrays();
  };
  const Arm fail = [](const Arrays&) -> Arrays { throw std::domain_error("mine"); };
  EXPECT_THROW(IfStmt({}, *Leaf(x->value > 0), change, fail, {.mode = GetParam()}),
               std::domain_error);
  EXPECT_EQ(Read(x), (Numbers{0, 1}));
  EXPECT_EQ(Read(bins), (Numbers{0, 0, 0}));
  EXPECT_EQ(ad::Region::Current(), nullptr);
}

TEST_P(ControlTest, ABranchRefusesToRebindATable) {
  const ArrayRef table = Make({1, 2, 3});
  const Arm change = [&](const Arrays&) {
    Add(table, 1);
    return Arrays();
  };
  EXPECT_THROW(IfStmt({}, *Leaf(Make({0, 1})->value > 0), change, Nothing, {.mode = GetParam()}),
               Error);
  EXPECT_EQ(Read(table), (Numbers{1, 2, 3}));
}

TEST(LoopTest, EachLevelOfANestAddsOneRecording) {
  const ArrayRef total = Make({0});
  int calls = 0;
  std::function<void(int)> nest = [&](int depth) {
    if (depth == 0) {
      ++calls;
      return Add(total, 1);
    }
    WhileLoop({Make({0, 2})}, IsPositive, [&](Arrays& state) {
      nest(depth - 1);
      state[0] = Leaf(state[0]->value - 1);
    });
  };
  nest(6);
  EXPECT_EQ(calls, 7);
  EXPECT_EQ(Read(total), (Numbers{0, 64}));
}

TEST(LoopTest, CompressesOnlyIfAllWideOperandsAreState) {
  for (const bool is_state : {false, true}) {
    const ArrayRef index = Make({0, 1, 1});
    const ArrayRef bins = Make({0, 0});
    Numbers widths;
    const auto body = [&](Arrays& state) {
      widths.push_back(state[0]->value.width());
      Count(bins, is_state ? state[1]->value : index->value);
      state[0] = Leaf(state[0]->value - 1);
    };
    WhileLoop({Make({1, 2, 3}), index}, IsPositive, body,
              {.mode = Mode::kEvaluated, .compress = true});
    EXPECT_EQ(Read(bins), (Numbers{1, 5}));
    EXPECT_EQ(widths, is_state ? (Numbers{3, 2, 1}) : (Numbers{3, 3, 3}));
  }
}

// Long enough not to be inlined.
template <typename T>
T Stir(T x, uint32_t factor) {
  for (int i = 0; i < 20; ++i) x = x * factor + (i + 1);
  return x;
}

TEST(FuncTest, ATraceServesOtherArguments) {
  int traces = 0;
  const Arm stir = [&](const Arrays& arguments) {
    ++traces;
    return Arrays{Leaf(Stir(arguments[0]->value, 3))};
  };
  const TracedFunc::Outcome first = TracedFunc::Trace(stir, {Make({1, 2})}, {});
  const Arrays second = first.trace.value().Call({Make({5, 6})}).value();
  EXPECT_EQ(Read(first.results[0]), (Numbers{Stir(1U, 3), Stir(2U, 3)}));
  EXPECT_EQ(Read(second[0]), (Numbers{Stir(5U, 3), Stir(6U, 3)}));
  EXPECT_EQ(traces, 1);
}

TEST(FuncTest, ATraceWithAnEffectIsNotKept) {
  const ArrayRef bins = Make({0, 0, 0});
  const Arm count = [&](const Arrays& arguments) {
    Count(bins, arguments[0]->value);
    return Arrays{};
  };
  EXPECT_FALSE(TracedFunc::Trace(count, {Make({2, 0, 2})}, {bins}).trace.has_value());
  EXPECT_EQ(Read(bins), (Numbers{1, 0, 2}));
}

TEST_P(ControlTest, TargetsThatDifferInALiteralKeepTheirOwn) {
  const auto stir_by = [](uint32_t factor) -> Arm {
    return [=](const Arrays& arguments) { return Arrays{Leaf(Stir(arguments[0]->value, factor))}; };
  };
  const Arm three = stir_by(3);
  const Arm five = stir_by(5);
  const Arm seven = stir_by(7);
  const ArrayRef x = Make({1, 2, 3, 4});
  const Arrays results = Switch(*Make({2, 0, 1, 2}), *Leaf(x->value < 4), {&three, &five, &seven},
                                {x}, {.mode = GetParam()});
  EXPECT_EQ(Read(results[0]), (Numbers{Stir(1U, 7), Stir(2U, 3), Stir(3U, 5), 0}));
}

}  // namespace
}  // namespace tracejit::array
