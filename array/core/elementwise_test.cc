#include "array/core/elementwise.h"

#include <gtest/gtest.h>

#include "array/core/testing.h"

namespace tracejit::array::testing {
namespace {

TEST(ElementwiseTest, OperandsArePromotedAndBroadcast) {
  const ArrayRef sum =
      Apply(Op::kAdd, *Make("Array2i", {2, 1}, {10, 20}), *Make("Float", {0.5, 1.5}));
  EXPECT_EQ(sum->type().name(), "Array2f");
  EXPECT_EQ(Elements(sum), Numbers({10.5, 11.5, 20.5, 21.5}));
}

TEST(ElementwiseTest, TensorsBroadcastFromTheirLastAxis) {
  const ArrayRef product =
      Apply(Op::kMul, *Make("TensorXf", {2, 1}, {1, 10}), *Make("TensorXf", {1, 2, 3}));
  EXPECT_EQ(product->shape, Shape({2, 3}));
  EXPECT_EQ(Elements(product), Numbers({1, 2, 3, 10, 20, 30}));
}

TEST(ElementwiseTest, TheAlgebraOfATypeIsIgnored) {
  const ArrayRef z = Make("Complex2f", {2, 1}, {2, 3});
  EXPECT_EQ(Elements(Apply(Op::kMul, *z, *z)), Numbers({4, 9}));
}

TEST(ElementwiseTest, AComparisonGivesAMaskThatSelects) {
  const ArrayRef a = Make("Array2f", {2, 2}, {1, 8, 3, 6});
  const ArrayRef b = Make("Float", {2, 7});
  const ArrayRef less = Apply(Op::kLt, *a, *b);
  EXPECT_EQ(less->type().name(), "Array2b");
  EXPECT_EQ(Elements(Select(*less, *a, *b)), Numbers({1, 7, 2, 6}));
}

TEST(ElementwiseTest, SizesThatDoNotBroadcastAreRefused) {
  for (const char* name : {"Float", "TensorXf"}) {
    EXPECT_TRUE(IsRefused([&] { Apply(Op::kAdd, *Make(name, {1, 2}), *Make(name, {1, 2, 3})); }));
  }
}

}  // namespace
}  // namespace tracejit::array::testing
