#include <gtest/gtest.h>

#include "array/core/testing.h"
#include "array/tensor/einsum.h"
#include "array/tensor/filter.h"
#include "array/tensor/search.h"
#include "array/tensor/shift.h"
#include "ir/trace/builder.h"

namespace tracejit::array::testing {
namespace {

constexpr absl::string_view kCall = "test";

Dense Tensor(const Shape& shape, const Numbers& elements) {
  return DenseOf(*Make("TensorXf", shape, elements));
}

Dense TwoByThree() { return Tensor({2, 3}, {1, 2, 3, 4, 5, 6}); }

TEST(ShiftTest, ShiftsOfOneAxisAddUp) {
  const auto by = [](int64_t n) { return trace::Literal(BackendId::kCpu, Type::kInt64, n); };
  EXPECT_EQ(Elements(Roll(kCall, TwoByThree(), {{1, by(-4)}, {0, by(1)}, {-1, by(2)}}).value),
            Numbers({6, 4, 5, 3, 1, 2}));
}

TEST(ShiftTest, MarginsMayBeLongerThanTheAxis) {
  const Dense line = Tensor({3}, {1, 2, 3});
  EXPECT_EQ(Elements(Pad(kCall, line, {{.before = 5, .after = 1}}, Boundary::kMirror).value),
            Numbers({2, 1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_TRUE(IsRefused([&] { Pad(kCall, line, {{.before = -1}}, Boundary::kWrap); }));
}

TEST(SearchTest, TheSideChoosesAmongEqualElements) {
  const ArrayRef sorted = Make("Float", {1, 2, 2, 5});
  const Var keys = Make("Float", {0, 2, 9})->value.var();
  EXPECT_EQ(Elements(SearchSorted(*sorted, keys, Side::kLeft)), Numbers({0, 1, 4}));
  EXPECT_EQ(Elements(SearchSorted(*sorted, keys, Side::kRight)), Numbers({0, 3, 4}));
}

TEST(EinsumTest, ContractsTransposesAndTakesDiagonals) {
  const Dense shift = Eye(BackendId::kCpu, Type::kFloat32, 3, 3, 1);
  EXPECT_EQ(Elements(Einsum(kCall, "ij,jk->ki", {TwoByThree(), shift}).value),
            Numbers({0, 0, 1, 4, 2, 5}));
  EXPECT_EQ(Elements(Einsum(kCall, "ii", {Tensor({2, 2}, {1, 2, 3, 4})}).value), Numbers({5}));
  EXPECT_TRUE(IsRefused([] { Einsum(kCall, "ii", {TwoByThree()}); }));
}

TEST(ConvolveTest, AKernelOfTwoAxesIsFlipped) {
  const Dense kernel = Tensor({2, 2}, {0, 0, 0, 1});
  EXPECT_EQ(Elements(Convolve(TwoByThree(), {0, 1}, kernel, Boundary::kZero, false).value),
            Numbers({0, 0, 0, 0, 1, 2}));
}

}  // namespace
}  // namespace tracejit::array::testing
