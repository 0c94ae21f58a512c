#include "ir/base/scalar.h"

#include <cmath>
#include <cstdint>
#include <limits>

#include "gtest/gtest.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit {
namespace {

using enum Op;
using enum Type;

constexpr Type kSigned[] = {kInt8, kInt16, kInt32, kInt64};
constexpr double kInfinity = std::numeric_limits<double>::infinity();

int64_t OnInts(Op op, Type type, int64_t a, int64_t b = 0) {
  return ToInt(type, ApplyPrimitive(op, type, type, FromInt(type, a), FromInt(type, b)));
}

double OnFloats(Op op, Type type, double a, double b = 0, double c = 0) {
  return ToDouble(type, ApplyPrimitive(op, type, type, FromDouble(type, a), FromDouble(type, b),
                                       FromDouble(type, c)));
}

int Width(Type type) { return 8 * static_cast<int>(SizeOf(type)); }
int64_t Lowest(Type type) { return std::numeric_limits<int64_t>::min() >> (64 - Width(type)); }

TEST(ScalarTest, IntegersWrap) {
  for (const Type type : kSigned) {
    EXPECT_EQ(OnInts(kSub, type, Lowest(type), 1), ~Lowest(type));
    EXPECT_EQ(OnInts(kNeg, type, Lowest(type)), Lowest(type));
    EXPECT_EQ(OnInts(kAbs, type, Lowest(type)), Lowest(type));
    EXPECT_EQ(OnInts(kMul, UnsignedLike(type), -1, -1), 1);
  }
}

TEST(ScalarTest, DivisionTruncatesAndNeverTraps) {
  for (const Type type : kSigned) {
    EXPECT_EQ(OnInts(kDiv, type, -7, 2), -3);
    EXPECT_EQ(OnInts(kMod, type, -7, 2), -1);
    EXPECT_EQ(OnInts(kDiv, type, 7, 0), 0);
    EXPECT_EQ(OnInts(kMod, type, 7, 0), 0);
    EXPECT_EQ(OnInts(kDiv, type, Lowest(type), -1), Lowest(type));
    EXPECT_EQ(OnInts(kMod, type, Lowest(type), -1), 0);
    EXPECT_EQ(OnInts(kDiv, UnsignedLike(type), -2, -1), 0);
    EXPECT_EQ(OnInts(kDiv, UnsignedLike(type), -1, 2), ~Lowest(type));
  }
}

TEST(ScalarTest, WideShiftsLoseEveryBit) {
  for (const Type type : kSigned) {
    EXPECT_EQ(OnInts(kShl, type, 1, Width(type) - 1), Lowest(type));
    for (const int count : {Width(type), -1}) {
      EXPECT_EQ(OnInts(kShl, type, 5, count), 0);
      EXPECT_EQ(OnInts(kShr, type, -5, count), -1);
      EXPECT_EQ(OnInts(kShr, UnsignedLike(type), -5, count), 0);
    }
  }
}

TEST(ScalarTest, BitOpsUseTheWidthOfTheType) {
  for (const Type type : kSigned) {
    EXPECT_EQ(OnInts(kPopcnt, type, -1), Width(type));
    EXPECT_EQ(OnInts(kLzcnt, type, 0), Width(type));
    EXPECT_EQ(OnInts(kTzcnt, type, 0), Width(type));
    EXPECT_EQ(OnInts(kLzcnt, type, 5), Width(type) - 3);
    EXPECT_EQ(OnInts(kBrev, type, 0b0110'0010), int64_t{0b0100'0110} << (Width(type) - 8));
    EXPECT_EQ(OnInts(kMulHi, type, Lowest(type), 4), -2);
    EXPECT_EQ(OnInts(kMulHi, UnsignedLike(type), Lowest(type), 4), 2);
  }
  EXPECT_EQ(OnInts(kNot, kBool, 1), 0);
}

TEST(ScalarTest, CastsToIntegersSaturate) {
  for (const Type type : kSigned) {
    EXPECT_EQ(ToInt(type, FromDouble(type, -2.9)), -2);
    EXPECT_EQ(ToInt(type, FromDouble(type, -1e30)), Lowest(type));
    EXPECT_EQ(ToInt(type, FromDouble(type, std::ldexp(1, Width(type) - 1))), ~Lowest(type));
    EXPECT_EQ(FromDouble(type, NAN), 0);
    EXPECT_EQ(FromDouble(UnsignedLike(type), -3), 0);
    EXPECT_EQ(FromDouble(UnsignedLike(type), kInfinity), ~Bits{0} >> (64 - Width(type)));
  }
  EXPECT_EQ(FromDouble(kBool, NAN), 1);
  EXPECT_EQ(FromInt(kBool, 256), 1);
}

TEST(ScalarTest, FloatOpsPropagateNanAndRoundToEven) {
  for (const Type type : {kFloat16, kFloat32, kFloat64}) {
    for (const Op op : {kMin, kMax}) {
      EXPECT_TRUE(std::isnan(OnFloats(op, type, NAN, 1)));
      EXPECT_TRUE(std::isnan(OnFloats(op, type, 1, NAN)));
    }
    EXPECT_EQ(OnFloats(kRound, type, 2.5), 2);
    EXPECT_EQ(OnFloats(kRound, type, -3.5), -4);
  }
  EXPECT_EQ(OnFloats(kFma, kFloat32, 1 + 0x1p-20, 1 - 0x1p-20, -1), -0x1p-40);
}

TEST(ScalarTest, EveryFloat16ConvertsExactlyAndTiesGoToEven) {
  const auto value = [](Bits bits) {
    const auto exponent = static_cast<int>(bits >> 10);
    return exponent == 0 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, exponent - 25);
  };
  for (Bits bits = 0; bits < 0x7c00; ++bits) {
    ASSERT_EQ(ToDouble(kFloat16, bits), value(bits));
    ASSERT_EQ(FromDouble(kFloat16, -value(bits)), bits | 0x8000);
    const double tie = (value(bits) + value(bits + 1)) / 2;
    ASSERT_EQ(FromDouble(kFloat16, tie), bits + bits % 2);
    ASSERT_EQ(FromDouble(kFloat16, std::nextafter(tie, 0)), bits);
    ASSERT_EQ(FromDouble(kFloat16, std::nextafter(tie, kInfinity)), bits + 1);
  }
  EXPECT_EQ(ToDouble(kFloat16, FromDouble(kFloat16, 1e300)), kInfinity);
  EXPECT_TRUE(std::isnan(ToDouble(kFloat16, FromDouble(kFloat16, NAN))));
}

TEST(ScalarTest, IdentitiesLeaveElementsUnchanged) {
  for (const ReduceOp op : {ReduceOp::kAdd, ReduceOp::kMul, ReduceOp::kMin, ReduceOp::kMax,
                            ReduceOp::kAnd, ReduceOp::kOr}) {
    for (int i = 0; i < kTypeCount; ++i) {
      const auto type = static_cast<Type>(i);
      if (!IsIn(type, Info(CombiningOp(op)).types)) continue;
      for (const double x : {-kInfinity, 0.0, 3.0, kInfinity}) {
        const Bits bits = FromDouble(type, x);
        EXPECT_EQ(ApplyPrimitive(CombiningOp(op), type, type, Identity(op, type), bits), bits);
      }
    }
  }
}

TEST(ScalarTest, RefusesWhatIsNotAPrimitive) {
  EXPECT_THROW(OnInts(kSqrt, kInt32, 4), Error);
  EXPECT_THROW(OnFloats(kSin, kFloat32, 4), Error);
}

}  // namespace
}  // namespace tracejit
