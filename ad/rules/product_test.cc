#include "ad/rules/product.h"

#include <gtest/gtest.h>

#include <vector>

#include "ad/sweep/transform.h"
#include "ad/tape/ops.h"
#include "backends/runtime/transfer.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

constexpr BackendId kCpu = BackendId::kCpu;
constexpr uint32_t kLanes = 37;

// Lane j uses the matrix that starts at j % 4, and each fifth lane is inactive. The elements are
// small integers, so every sum is exact.
class ProductTest : public testing::TestWithParam<Type> {
 protected:
  static constexpr MatrixShape kShape = {.rows = 2, .columns = 3, .stride = 2, .transposed = true};
  static constexpr uint32_t kElements = 9;

  static Value Ramp(uint32_t width, double start) {
    return Cast(trace::Lanes(kCpu, width), GetParam()) + start;
  }
  static double At(const Value& x, uint32_t i) {
    return ToDouble(x.type(), runtime::ReadElement(x.var(), i));
  }
  static uint32_t Position(uint32_t lane, uint32_t i, uint32_t j) { return lane % 4 + i + 2 * j; }

  const Value lane_ = trace::Lanes(kCpu, kLanes);
  const MatrixPlace place_ = {kShape, (lane_ % 4).var(), (lane_ % 5 > 0).var()};
  const Value array_ = Watch(Ramp(kElements, 1));
  const std::vector<Value> x_ = {Ramp(kLanes, 0), Ramp(kLanes, 1), Ramp(kLanes, 2)};
  const std::vector<Value> y_ = MatVecUnchecked(array_, place_, x_);
};

TEST_P(ProductTest, EachLaneMultipliesByItsOwnMatrix) {
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    for (uint32_t i = 0; i < kShape.rows; ++i) {
      double sum = 0;
      for (uint32_t j = 0; j < kShape.columns; ++j) sum += (Position(lane, i, j) + 1) * (lane + j);
      EXPECT_EQ(At(y_[i], lane), lane % 5 == 0 ? 0 : sum);
    }
  }
}

TEST_P(ProductTest, TheGradientAddsUpWhereMatricesOverlap) {
  std::vector<double> expected(kElements);
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    for (uint32_t k = 0; k < kShape.size() && lane % 5 != 0; ++k) {
      const uint32_t i = k % 2;
      const uint32_t j = k / 2;
      expected[Position(lane, i, j)] += (i + 1) * (lane + j);
    }
  }
  const Value gradient = Pullback({array_}, y_, {Like(y_[0], 1), Like(y_[0], 2)})[0];
  for (uint32_t i = 0; i < kElements; ++i) EXPECT_EQ(At(gradient, i), expected[i]);
}

// The first has microkernels, and the second loops.
INSTANTIATE_TEST_SUITE_P(All, ProductTest, testing::Values(Type::kFloat32, Type::kFloat64));

}  // namespace
}  // namespace tracejit::ad
