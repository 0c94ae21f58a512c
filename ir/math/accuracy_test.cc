#include "ir/math/accuracy.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/math/expand.h"

namespace tracejit::math {
namespace {

constexpr Type kComputedTypes[] = {Type::kFloat32, Type::kFloat64};

double Bound(Op op, Type type) {
  if (type == Type::kFloat16) return 0.501;
  switch (op) {
    case Op::kRcp: return 0.5;
    case Op::kCbrt:
    case Op::kExp:
    case Op::kExp2: return 1;
    case Op::kRsqrt:
    case Op::kLog:
    case Op::kPow:
    case Op::kAcos:
    case Op::kCosh: return 1.5;
    case Op::kLog2:
    case Op::kSin:
    case Op::kCos:
    case Op::kAtan:
    case Op::kAtan2:
    case Op::kSinh: return 2;
    case Op::kLog1p:
    case Op::kExpm1: return 2;
    case Op::kErfc:
    case Op::kLgamma: return 4.5;
    case Op::kDigamma: return 5;
    default: return 3;
  }
}

double Compute(Op op, Type type, double a, double b = 0) {
  return ToDouble(type, Evaluate(op, type, type, FromDouble(type, a), FromDouble(type, b)));
}

// The ends of each range of `type`, and the numbers where functions have special cases.
std::vector<double> SpecialValues(Type type) {
  const Bits infinity = FromDouble(type, std::numeric_limits<double>::infinity());
  const Bits one = FromDouble(type, 1);
  const Bits smallest_normal = infinity & -infinity;
  std::vector<double> values = {0.5, 1.5, 2, 3, 4, 0x1p23 + 1, 0x1p24, 0x1p52 + 1, 0x1p53};
  for (const Bits bits : {Bits{0}, Bits{1}, smallest_normal - 1, smallest_normal, one - 1, one,
                          one + 1, infinity - 1, infinity, infinity + 1}) {
    values.push_back(ToDouble(type, bits));
  }
  for (const double value : std::vector(values)) values.push_back(-value);
  return values;
}

class FunctionTest : public testing::TestWithParam<Op> {};

TEST_P(FunctionTest, StaysWithinItsErrorBound) {
  for (const Type type : {Type::kFloat16, Type::kFloat32, Type::kFloat64}) {
    const WorstCase worst = MeasureError(GetParam(), type, 10000);
    EXPECT_LE(worst.ulps, Bound(GetParam(), type))
        << Name(type) << " at " << worst.a << ", " << worst.b;
  }
}

TEST_P(FunctionTest, MatchesTheCLibraryAtZerosDenormalsInfinitiesAndNan) {
  for (const Type type : {Type::kFloat16, Type::kFloat32, Type::kFloat64}) {
    const std::vector<double> values = SpecialValues(type);
    for (const double a : values) {
      for (const double b : Info(GetParam()).arity == 2 ? values : std::vector{0.0}) {
        EXPECT_LE(UlpError(GetParam(), type, a, b), Bound(GetParam(), type))
            << Name(type) << " at " << a << ", " << b;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, FunctionTest, testing::ValuesIn(ApproximatedOps()),
                         [](const auto& info) { return std::string(Name(info.param)); });

TEST(AccuracyTest, SineAndCosineAreAccurateNextToTheirZeros) {
  for (int n = 1; n < 100000; ++n) {
    const auto x = static_cast<double>(n * std::numbers::pi_v<long double> / 2);
    for (const Type type : kComputedTypes) {
      ASSERT_LE(UlpError(n % 2 == 0 ? Op::kSin : Op::kCos, type, x), 2) << Name(type) << " " << n;
    }
  }
}

TEST(AccuracyTest, ReducesTheArgumentsClosestToAMultipleOfHalfPi) {
  for (const Op op : {Op::kSin, Op::kCos, Op::kTan}) {
    EXPECT_LE(UlpError(op, Type::kFloat32, std::ldexp(16367173, 72)), 2);
    EXPECT_LE(UlpError(op, Type::kFloat64, std::ldexp(6381956970095103, 797)), 2);
  }
}

TEST(AccuracyTest, ReducesArgumentsOfEveryExponent) {
  for (int exponent = 0; exponent < 1024; ++exponent) {
    for (const Type type : kComputedTypes) {
      EXPECT_LE(UlpError(Op::kSin, type, std::ldexp(-std::numbers::phi, exponent)), 2) << exponent;
    }
  }
}

TEST(AccuracyTest, PowersOfTwoAreExact) {
  for (const Type type : kComputedTypes) {
    const bool single = type == Type::kFloat32;
    for (int n = single ? -149 : -1074; n < (single ? 128 : 1024); ++n) {
      EXPECT_EQ(Compute(Op::kExp2, type, n), std::ldexp(1, n));
      EXPECT_EQ(Compute(Op::kPow, type, 2, n), std::ldexp(1, n));
      EXPECT_EQ(Compute(Op::kLog2, type, std::ldexp(1, n)), n);
    }
  }
}

TEST(AccuracyTest, SmallWholePowersAndTheirCubeRootsAreExact) {
  for (const Type type : kComputedTypes) {
    for (int base = -255; base <= 255; ++base) {
      int64_t power = base;
      for (int n = 1; n <= (type == Type::kFloat32 ? 3 : 6); ++n, power *= base) {
        EXPECT_EQ(Compute(Op::kPow, type, base, n), power) << base << "^" << n;
      }
      EXPECT_EQ(Compute(Op::kCbrt, type, base * base * base), base);
    }
  }
}

TEST(AccuracyTest, LandmarkValuesAreExact) {
  for (const Type type : kComputedTypes) {
    for (const Op op : {Op::kExp, Op::kCos, Op::kCosh, Op::kErfc})
      EXPECT_EQ(Compute(op, type, 0), 1);
    for (const Op op : {Op::kLog, Op::kAcos, Op::kAcosh, Op::kLgamma}) {
      EXPECT_EQ(Compute(op, type, 1), 0);
    }
    EXPECT_EQ(Compute(Op::kLgamma, type, 2), 0);
    EXPECT_EQ(Compute(Op::kSin, type, std::numbers::pi / 2), 1);
    EXPECT_EQ(Compute(Op::kAcos, type, -1), ToDouble(type, FromDouble(type, std::numbers::pi)));
  }
}

TEST(AccuracyTest, DigammaIsAccurateNextToItsPositiveZero) {
  for (const Type type : kComputedTypes) {
    const Bits zero = FromDouble(type, 1.4616321449683623);
    for (Bits bits = zero - 100; bits < zero + 100; ++bits) {
      ASSERT_LE(UlpError(Op::kDigamma, type, ToDouble(type, bits)), 3) << Name(type);
    }
  }
}

TEST(AccuracyTest, SigmoidsReachOneAndNeverPassIt) {
  for (const Type type : kComputedTypes) {
    for (const Op op : {Op::kErf, Op::kTanh}) {
      for (int i = 0; i < 3000; ++i) ASSERT_LE(Compute(op, type, i * 0.01), 1);
      EXPECT_EQ(Compute(op, type, 30), 1);
      EXPECT_EQ(Compute(op, type, -std::numeric_limits<double>::infinity()), -1);
    }
  }
}

}  // namespace
}  // namespace tracejit::math
