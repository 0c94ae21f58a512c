#include "array/linalg/matrices.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "ad/tape/value.h"
#include "array/core/testing.h"
#include "array/linalg/decompositions.h"
#include "array/linalg/determinant.h"
#include "array/linalg/polar.h"
#include "array/linalg/solve.h"
#include "gtest/gtest.h"
#include "ir/base/op.h"

namespace tracejit::array::linalg {
namespace {

using testing::Numbers;

// The parameter is whether matrices are packed.
class MatricesTest : public ::testing::TestWithParam<bool> {
 protected:
  static Matrices Make(int64_t rows, int64_t columns, const Numbers& entries) {
    if (GetParam()) return {{rows, columns, 1}, {testing::Make("Float64", entries)->value}};
    std::vector<ad::Value> values;
    for (const double entry : entries) values.push_back(testing::Make("Float64", {entry})->value);
    return {{rows, columns}, std::move(values)};
  }

  static void ExpectEntries(const Matrices& a, const Numbers& expected) {
    Numbers entries;
    for (int64_t i = 0; i < a.layout().value_count(); ++i) {
      for (const double entry : testing::Elements(a.Filled(i))) entries.push_back(entry);
    }
    ASSERT_EQ(entries.size(), expected.size());
    for (size_t i = 0; i < entries.size(); ++i) EXPECT_NEAR(entries[i], expected[i], 1e-13) << i;
  }
};

TEST_P(MatricesTest, TakesPartsOfARectangle) {
  const Matrices a = Make(2, 3, {1, 2, 3, 4, 5, 6});
  ExpectEntries(Transposed(a), {1, 4, 2, 5, 3, 6});
  ExpectEntries(Columns(a, 1, 2), {2, 3, 5, 6});
  ExpectEntries(DiagonalMatrix(Diagonal(a)), {1, 0, 0, 5});
  ExpectEntries(Lower(a), {1, 0, 0, 4, 5, 0});
  ExpectEntries(Upper(a, /*strict=*/true), {0, 2, 3, 0, 0, 6});
  ExpectEntries(Combine(ReduceOp::kAdd, a), {21});
}

TEST_P(MatricesTest, RepeatsRowsAndColumnsAndSkipsZeros) {
  const Matrices column = Make(2, 1, {1, 2});
  ExpectEntries(Transposed(column) - column, {0, 1, -1, 0});
  ExpectEntries(column * Transposed(column) + column.Zeros(2, 2), {1, 2, 2, 4});
  EXPECT_TRUE(Hadamard(column.Zeros(2, 2) * column, column).is_zero());
}

TEST_P(MatricesTest, EliminationPivots) {
  const Matrices a = Make(3, 3, {0, 0, 2, 1, 0, 1, 0, 4, 1});
  ExpectEntries(Solve(a, Make(3, 1, {6, 4, 11})), {1, 2, 3});
  ExpectEntries(Determinant(a), {8});
  ExpectEntries(Cholesky(Make(2, 2, {4, 99, 2, 10})), {2, 0, 1, 3});
}

TEST_P(MatricesTest, OrthogonalFactorsAreThoseOfTheTextbook) {
  const Matrices a = Make(2, 2, {3, 0, 4, 5});
  ExpectEntries(Qr(a, Vectors::kThin).r, {-5, -4, 0, 3});
  const Matrices values = Svd(a, Vectors::kNone).values;
  ExpectEntries(Hadamard(values, values), {45, 5});
  ExpectEntries(Eigh(Make(2, 2, {2, 99, 1, 2}), Vectors::kThin).values, {1, 3});
  ExpectEntries(PolarFactor(Make(2, 2, {0, 1, 3, 0}), /*proper=*/true), {0, -1, 1, 0});
  ExpectEntries(PolarFactor(Make(2, 2, {0, 1, 3, 0}), /*proper=*/false), {0, 1, 1, 0});
}

INSTANTIATE_TEST_SUITE_P(BothLayouts, MatricesTest, ::testing::Bool());

}  // namespace
}  // namespace tracejit::array::linalg
