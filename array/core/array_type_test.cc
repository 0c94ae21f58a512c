#include "array/core/array_type.h"

#include <gtest/gtest.h>

#include "ir/base/error.h"

namespace tracejit::array {
namespace {

const ArrayType& Listed(absl::string_view name, BackendId backend = BackendId::kCpu) {
  return *ArrayType::Find(backend, true, name);
}

TEST(ArrayTypeTest, ListedTypesCarryTheirNamesApartFromAliases) {
  for (const std::string& name : ArrayType::Names(BackendId::kCpu)) {
    const bool is_alias = name == "Int32" || name == "UInt32" || name == "Float32";
    EXPECT_EQ(Listed(name).name(), is_alias ? name.substr(0, name.size() - 2) : name);
  }
  EXPECT_EQ(ArrayType::Find(BackendId::kCpu, true, "Array5f"), nullptr);
}

TEST(ArrayTypeTest, RelatedTypesAreTheListedOnes) {
  const ArrayType& matrix = Listed("Matrix43f");
  EXPECT_EQ(&matrix.child(), &Listed("Array43f"));
  EXPECT_EQ(&matrix.mask(), &Listed("Array443b"));
  EXPECT_EQ(&matrix.leaf(), &Listed("Float"));
  EXPECT_EQ(&matrix.tensor(), &Listed("TensorXf"));
  EXPECT_EQ(matrix.depth(), 4);
}

TEST(ArrayTypeTest, ScalarVectorsHoldNumbersAndTheDynamicOneIsFlat) {
  EXPECT_EQ(&Listed("Array3f", BackendId::kScalar).child(), &ArrayType::Number(Type::kFloat32));
  EXPECT_TRUE(Listed("ArrayXf", BackendId::kScalar).is_flat());
  EXPECT_FALSE(Listed("ArrayXf", BackendId::kScalar).differentiable());
}

TEST(ArrayTypeTest, ImpossibleShapesAreRefused) {
  EXPECT_THROW(Listed("Float").WithShape(Kind::kMatrix, {2, 3}), Error);
  EXPECT_THROW(Listed("Float").WithShape(Kind::kVector, {2, 2, 2, 2}), Error);
}

}  // namespace
}  // namespace tracejit::array
