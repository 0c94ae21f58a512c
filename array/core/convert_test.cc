#include "array/core/convert.h"

#include <gtest/gtest.h>

#include "array/core/testing.h"

namespace tracejit::array::testing {
namespace {

TEST(ConvertTest, FloatsAreTruncatedTowardsZero) {
  EXPECT_EQ(Elements(Convert(*Make("Float", {1.75, -1.75}), Listed("Int"))), Numbers({1, -1}));
}

TEST(ConvertTest, AFlatArrayFillsAVectorADiagonalOrARealPart) {
  const ArrayRef three = Make("Float", {3});
  EXPECT_EQ(Elements(Convert(*three, Listed("Array2f"))), Numbers({3, 3}));
  EXPECT_EQ(Elements(Convert(*three, Listed("Matrix2f"))), Numbers({3, 0, 0, 3}));
  EXPECT_EQ(Elements(Convert(*three, Listed("Complex2f"))), Numbers({3, 0}));
  EXPECT_EQ(Elements(Convert(*three, Listed("Quaternion4f"))), Numbers({0, 0, 0, 3}));
}

TEST(ConvertTest, TheRowsOfATensorAreTheEntriesOfAVector) {
  const ArrayRef tensor = Make("TensorXf", {2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(Elements((*Convert(*tensor, Listed("Array2f")))[1].value), Numbers({4, 5, 6}));
  EXPECT_TRUE(IsRefused([&] { Convert(*tensor, Listed("Array3f")); }));
}

TEST(ConvertTest, ConvertMakesNewSlotsAndCoerceKeepsThem) {
  const ArrayRef x = Make("Float", {1, 2});
  EXPECT_NE(Convert(*x, x->type()).get(), x.get());
  EXPECT_EQ(Coerce(*x, x->type()).get(), x.get());
}

TEST(ConvertTest, ReinterpretKeepsTheBits) {
  const ArrayRef x = Make("Float", {1, -2});
  EXPECT_EQ(Elements(Reinterpret(*x, Listed("UInt"))), Numbers({0x3F800000, 0xC0000000}));
  EXPECT_TRUE(IsRefused([&] { Reinterpret(*x, Listed("UInt64")); }));
}

TEST(ConvertTest, PromotionTakesTheWiderElementAndTheDeeperStructure) {
  const auto promoted = [](absl::string_view a, absl::string_view b) {
    const ArrayType* type = TryPromote(Listed(a), Listed(b));
    EXPECT_EQ(type, TryPromote(Listed(b), Listed(a)));
    return type != nullptr ? type->name() : "none";
  };
  EXPECT_EQ(promoted("Int64", "Float16"), "Float16");
  EXPECT_EQ(promoted("Array3i", "Float64"), "Array3f64");
  EXPECT_EQ(promoted("TensorXi", "Float"), "TensorXf");
  EXPECT_EQ(promoted("Complex2f", "Array2f"), "Complex2f");
  EXPECT_EQ(promoted("Array2f", "Array3f"), "none");
  EXPECT_EQ(promoted("TensorXf", "Array3f"), "none");
}

}  // namespace
}  // namespace tracejit::array::testing
