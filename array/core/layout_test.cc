#include "array/core/layout.h"

#include <gtest/gtest.h>

#include "array/core/testing.h"

namespace tracejit::array::testing {
namespace {

TEST(LayoutTest, LanesVaryFastest) {
  const ArrayRef matrix = Make("Matrix2f", {2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7});
  EXPECT_EQ(Elements((*matrix)[1][0].value), Numbers({4, 5}));
}

TEST(LayoutTest, ALeafOfWidthOneIsRepeated) {
  const ArrayRef vector = MakeNested(Listed("Array2i"), {Make("Int", {7}), Make("Int", {1, 2, 3})});
  EXPECT_EQ(Elements(Flatten(*vector)), Numbers({7, 7, 7, 1, 2, 3}));
  std::vector<int32_t> host(6);
  Download(*vector, {2, 3}, host.data());
  EXPECT_EQ(host, std::vector<int32_t>({7, 7, 7, 1, 2, 3}));
}

TEST(LayoutTest, ASliceMayCrossAJoin) {
  const ad::Value joined =
      JoinValues(Listed("Int"), {Make("Int", {1, 2})->value, Make("Int", {3, 4, 5})->value});
  EXPECT_EQ(Elements(SliceValue(joined, 1, 3)), Numbers({2, 3, 4}));
}

TEST(LayoutTest, AWriteLeavesCopiesAlone) {
  const ArrayRef x = Make("Int", {1, 2, 3});
  const ArrayRef copy = Copy(*x);
  WriteElement(*x, 1, Make("Int", {9})->value);
  EXPECT_EQ(Elements(x), Numbers({1, 9, 3}));
  EXPECT_EQ(Elements(copy), Numbers({1, 2, 3}));
}

TEST(LayoutTest, ShapesThatDoNotFitAreRefused) {
  EXPECT_TRUE(IsRefused([] { Make("Array3f", {2, 2}, {1, 2, 3, 4}); }));
  const ArrayRef tensor = Make("TensorXf", {2, 2}, {1, 2, 3, 4});
  tensor->storage().value = Make("Float", {1, 2, 3})->value;
  EXPECT_TRUE(IsRefused([&] { CheckStorage(*tensor); }));
}

}  // namespace
}  // namespace tracejit::array::testing
