// Expected values come from geometry and calculus.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "ad/sweep/gradient.h"
#include "array/algebra/formulas.h"
#include "array/algebra/geometry.h"
#include "array/algebra/rotation.h"
#include "array/algebra/term.h"
#include "array/core/gradient.h"
#include "array/core/layout.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"

namespace tracejit::array {
namespace {

using std::numbers::pi;

// Each test runs on numbers and on traced arrays.
class AlgebraTest : public testing::TestWithParam<BackendId> {
 protected:
  static const ArrayType& Listed(absl::string_view name) {
    return *ArrayType::Find(GetParam(), false, name);
  }
  static ArrayRef Vector(double x, double y, double z) {
    return Assemble(Listed("Array3f64"), {x, y, z});
  }
  static Term Single(double x) { return Term(x).As(Listed("Array3f64").leaf()); }
  static ArrayRef Turn(const ArrayRef& axis, double angle) {
    return Rotation(Listed("Quaternion4f64"), axis, angle);
  }
};

std::vector<double> Read(const Term& term) {
  if (!term.array()) return {term.number()};
  std::vector<double> values;
  ForEachLeaf(*term.array(), [&](Array& leaf) {
    values.push_back(ToDouble(leaf.value.type(), ReadElement(leaf.value, 0)));
  });
  return values;
}

void ExpectNear(const Term& actual, const std::vector<double>& expected) {
  const std::vector<double> values = Read(actual);
  ASSERT_EQ(values.size(), expected.size());
  for (size_t i = 0; i < values.size(); ++i)
    EXPECT_NEAR(values[i], expected[i], 1e-12) << "at " << i;
}

TEST_P(AlgebraTest, NumbersTakeTheTypeOfArrays) {
  const auto type_of = [](const Term& term) { return term.array()->type().name(); };
  const Term halves = Term(1).As(Listed("Array3f16"));
  const Term integers = Term(1).As(Listed("Array3i"));
  EXPECT_EQ(type_of(halves * 0.1), "Array3f16");
  EXPECT_EQ(type_of(integers + 1), "Array3i");
  EXPECT_EQ(type_of(integers + 0.5), "Array3f");
  EXPECT_EQ(type_of(Step(halves, 2)), "Array3i");
  EXPECT_EQ((Term(0.1) + 0.2).number(), 0.1 + 0.2);
}

TEST_P(AlgebraTest, FormulasApplyToEachEntry) {
  const ArrayRef v = Vector(-2, 0, 3);
  ExpectNear(Clip(v, -1, 1), {-1, 0, 1});
  ExpectNear(Sign(v), {-1, 1, 1});
  ExpectNear(MulSign(Vector(1, 2, 3), v), {-1, 2, 3});
  ExpectNear(Lerp(v, 2, 0.25), {-1, 0.5, 2.75});
  ExpectNear(SafeSqrt(v), {0, 0, std::sqrt(3.0)});
  ExpectNear(SafeAcos(v), {pi, pi / 2, 0});
  ExpectNear(SafeAsin(v), {-pi / 2, 0, pi / 2});
}

TEST_P(AlgebraTest, HypotDoesNotOverflow) {
  ExpectNear(Hypot(Single(3e300), Single(-4e300)) / 1e300, {5});
  ExpectNear(Hypot(Single(0), Single(0)), {0});
}

TEST_P(AlgebraTest, VectorsHaveLengthsAndAngles) {
  ExpectNear(Cross(Vector(1, 2, 3), Vector(4, 5, 6)), {-3, 6, -3});
  ExpectNear(Normalize(Vector(3, 0, 4)), {0.6, 0, 0.8});
  ExpectNear(AbsDot(Vector(1, 2, 3), Vector(-1, -1, 0)), {3});
  ExpectNear(UnitAngle(Vector(0, 0, 1), Vector(std::sin(0.7), 0, std::cos(0.7))), {0.7});
  ExpectNear(SphericalDirection(Single(pi / 2), pi), {-1, 0, 0});
}

TEST_P(AlgebraTest, HarmonicsOfOneDegreeHaveAConstantSumOfSquares) {
  const std::vector<Term> harmonics = SphericalHarmonics(Vector(0.48, -0.6, 0.64), 10);
  for (int l = 0; l <= 10; ++l) {
    Term sum = 0.0;
    for (int i = l * l; i < (l + 1) * (l + 1); ++i) sum = sum + harmonics[i] * harmonics[i];
    ExpectNear(sum, {(2 * l + 1) / (4 * pi)});
  }
}

TEST_P(AlgebraTest, AllFormsOfARotationAgree) {
  const ArrayRef quarter = Turn(Vector(0, 0, 1), pi / 2);
  ExpectNear(Rotate(quarter, Vector(1, 0, 5)), {0, 1, 5});
  ExpectNear(QuaternionToMatrix(Listed("Matrix3f64"), quarter), {0, -1, 0, 1, 0, 0, 0, 0, 1});
  ExpectNear(Slerp(Turn(Vector(0, 0, 1), 0), quarter, 1.0 / 3),
             {0, 0, std::sin(pi / 12), std::cos(pi / 12)});

  const ArrayRef q = EulerToQuaternion(Vector(0.3, -0.5, 1.1));
  ExpectNear(q, Read(Term(Turn(Vector(0, 0, 1), 1.1)) * Turn(Vector(0, 1, 0), -0.5) *
                     Turn(Vector(1, 0, 0), 0.3)));
  ExpectNear(QuaternionToEuler(q), {0.3, -0.5, 1.1});
  ExpectNear(MatrixToQuaternion(QuaternionToMatrix(Listed("Matrix4f64"), q)), Read(q));
}

TEST_P(AlgebraTest, AnAffineTransformSplitsIntoItsParts) {
  const AffineParts given = {Diagonal(Vector(2, 3, 4)), Turn(Vector(0.6, 0, 0.8), 0.9),
                             Vector(7, 8, 9)};
  const AffineParts found = DecomposeAffine(ComposeAffine(given), 10);
  ExpectNear(found.scale, {2, 0, 0, 0, 3, 0, 0, 0, 4});
  ExpectNear(found.rotation, Read(given.rotation));
  ExpectNear(found.translation, {7, 8, 9});
  ExpectNear(Trace(given.scale), {9});
  ExpectNear(SquaredFrobeniusNorm(given.scale), {29});
}

TEST_P(AlgebraTest, ArraysOfTheWrongKindAreRefused) {
  const ArrayRef v = Vector(1, 0, 0);
  EXPECT_THROW(Cross(v, Turn(v, 1)), Error);
  EXPECT_THROW(Rotate(v, v), Error);
  EXPECT_THROW(Trace(v), Error);
  EXPECT_THROW(SphericalHarmonics(v, 11), Error);
  EXPECT_THROW(Normalize(2.0), Error);
}

INSTANTIATE_TEST_SUITE_P(Backends, AlgebraTest,
                         testing::Values(BackendId::kScalar, BackendId::kCpu));

double Derivative(Term (*function)(const Term&), double at) {
  const ArrayRef x = Term(at).As(ArrayType::Flat(BackendId::kCpu, true, Type::kFloat64));
  x->value = ad::EnableGrad(x->value);
  Propagate(ad::Mode::kBackward, {function(x).array()->value}, ad::kDefaultTraversal, false);
  return Read(MakeLeaf(x->type(), ad::Grad(x->value)))[0];
}

TEST(AlgebraDerivativeTest, SafeFunctionsHaveFiniteSlopes) {
  EXPECT_DOUBLE_EQ(Derivative(&SafeSqrt<>, 4), 0.25);
  EXPECT_EQ(Derivative(&SafeSqrt<>, 0), 0);
  EXPECT_DOUBLE_EQ(Derivative(&SafeAsin<>, 0.6), 1.25);
  EXPECT_EQ(Derivative(&SafeAcos<>, 1), 0);
  EXPECT_DOUBLE_EQ(Derivative([](const Term& x) { return Hypot(x, 4); }, 3), 0.6);
}

}  // namespace

}  // namespace tracejit::array
