#include "ir/math/quadrant.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <vector>

#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/math/expression.h"

namespace tracejit::math {
namespace {

// pi/2 in three words. All are positive, so that subtracting zero times them keeps a negative zero.
constexpr std::array kHalfPi32 = {0x1.921fb4p0, 0x1.4442dp-24, 0x1.84698ap-48};
constexpr std::array kHalfPi64 = {0x1.921fb54442d18p0, 0x1.1a62633145c06p-54,
                                  0x1.c1cd129024e09p-107};

// The binary digits of 1 / (2 pi), starting kWholeDigits before the point.
constexpr int kWholeDigits = 16;
constexpr std::array<uint64_t, 19> kTurnsPerRadian = {
    0x000028be60db9391, 0x054a7f09d5f47d4d, 0x377036d8a5664f10, 0xe4107f9458eaf7ae,
    0xf1586dc91b8e9093, 0x74b801924bba8274, 0x64873f877ac72c4a, 0x69cfba208d7d4bae,
    0xd1213a671c09ad17, 0xdf904e64758e60d4, 0xce7d272117e2ef7e, 0x4a0ec7fe25fff781,
    0x6603fbcbc462d682, 0x9b47db4d9fb3c9f2, 0xc26dd3d18fd9a797, 0xfa8b5d49eeb1faf9,
    0x7c5ecf41ce7de294, 0xa4ba9afed7ec47e3, 0x57421580cc11bf1e};

// `count` words of kTurnsPerRadian from the bit `position`, which is below 64 * 2^levels. A tree of
// selects stands in for a table in memory.
std::vector<Expression> Digits(Expression position, size_t count, int levels) {
  std::vector<Expression> words;
  words.reserve(kTurnsPerRadian.size());
  for (size_t i = 0; i < count + (size_t{1} << levels); ++i) {
    words.push_back(Operand(kTurnsPerRadian[i]).Like(position));
  }
  for (size_t step = size_t{1} << (levels - 1); step > 0; step /= 2) {
    const Expression skip = (position & (64 * step)) != 0;
    for (size_t i = 0; i < count + step; ++i) words[i] = Select(skip, words[i + step], words[i]);
  }
  const Expression left = position & 63;
  const Expression right = 64 - left;
  for (size_t i = 0; i < count; ++i) words[i] = (words[i] << left) | (words[i + 1] >> right);
  words.erase(words.begin() + static_cast<ptrdiff_t>(count), words.end());
  return words;
}

Expression SignedToDouble(Expression word) {
  return Cast(Type::kFloat64, Bitcast(Type::kInt64, word));
}

// The quadrant nearest to an angle whose unit is 2^-64 turns.
Expression NearestQuadrant(Expression turns) { return (turns + (uint64_t{1} << 61)) >> 62; }

// Payne and Hanek's method for a large a = m 2^e > 0: digits of 1 / (2 pi) before the e-th only add
// whole turns, so m times the next few words gives the angle in fixed point.
Pair ReduceLarge(Expression a) {
  const Format format = FormatOf(a);
  const Expression bits = Cast(Type::kUInt64, BitsOf(a));
  const Expression m = (bits & (format.exponent_unit() - 1)) | format.exponent_unit();
  const Expression position =
      (bits >> format.fraction_bits) - (format.bias + format.fraction_bits - kWholeDigits);
  if (IsSingle(a)) {
    const std::vector<Expression> digits = Digits(position, 2, 1);
    const Expression turns = m * digits[0] + ((m * (digits[1] >> 32)) >> 32);
    return {Cast(Type::kFloat32, SignedToDouble(turns << 2) * (kHalfPi64[0] * 0x1p-64)),
            Cast(Type::kUInt32, NearestQuadrant(turns))};
  }
  const std::vector<Expression> digits = Digits(position, 3, 4);
  const Expression middle = m * digits[1];
  const Expression low = middle + Emit(Op::kMulHi, {m, digits[2]});
  const Expression carry = Cast(Type::kUInt64, low < middle);
  const Expression high = m * digits[0] + Emit(Op::kMulHi, {m, digits[1]}) + carry;
  // Below the quadrant come 53 bits, rounded to nearest, and then a signed remainder.
  const Expression rounded = high + (1 << 8);
  const Expression head = SignedToDouble((rounded >> 9) << 11) * 0x1p-64;
  const Expression tail = SignedToDouble((high << 55) | (low >> 9)) * (kHalfPi64[0] * 0x1p-117);
  return {Fma(head, kHalfPi64[0], Fma(head, kHalfPi64[1], tail)), NearestQuadrant(rounded)};
}

}  // namespace

Pair ReduceToQuadrant(Expression x) {
  const double rounder = FormatOf(x).rounder;
  const Expression sum = Fma(x, 2 / std::numbers::pi, rounder);
  const Expression n = sum - rounder;
  Expression r = x;
  for (const double word : IsSingle(x) ? kHalfPi32 : kHalfPi64) r = Fma(n, -word, r);
  const Expression a = Abs(x);
  return Rarely(a > ForType(x, 0x1p17, 0x1p40), Pair{r, BitsOf(sum)}, [&]() -> Pair {
    const auto [angle, quadrant] = ReduceLarge(a);
    return {Select(a < kInfinity, FlipSign(angle, x), kNan), Select(x < 0, -quadrant, quadrant)};
  });
}

}  // namespace tracejit::math
