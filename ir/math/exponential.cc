#include "ir/math/exponential.h"

#include <numbers>

#include "ir/math/coefficients.h"
#include "ir/math/expression.h"

namespace tracejit::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// An argument past which even exp(x) / 2 overflows, and exp(-x) rounds to zero.
double ExpLimit(Expression x) { return ForType(x, 105, 746); }

// x - n log(2).
Expression SubtractLn2(Expression x, Expression n) {
  const auto [high, low] = Ln2For(x);
  return Fma(n, -low, Fma(n, -high, x));
}

// exp(x) * 2^offset, for |x| <= ExpLimit(x).
Expression BoundedExp(Expression x, int offset) {
  const Exponent n(x, log2e);
  const Expression r = SubtractLn2(x, n.value());
  return n.Scale(Fma(Fma(Polynomial(r, kExp32, kExp64), r, 1), r, 1), offset);
}

// exp(|x|) / 2, which is finite a little longer than exp(|x|).
Expression HalfExp(Expression x) { return BoundedExp(AtMost(Abs(x), ExpLimit(x)), -1); }

}  // namespace

SplitLn2 Ln2For(Expression x) {
  return IsSingle(x) ? SplitLn2{0x1.62e4p-1, 0x1.7f7d1cf79abcap-20}
                     : SplitLn2{0x1.62e42fefa3p-1, 0x1.3de6af278ece6p-42};
}

// The lowest bits of the sum hold n + 2 * bias: the total of two exponent fields.
Exponent::Exponent(Expression x, double scale)
    : rounder_(FormatOf(x).rounder + 2 * FormatOf(x).bias),
      sum_(scale == 1 ? x + rounder_ : Fma(x, scale, rounder_)) {}

Expression Exponent::value() const { return sum_ - rounder_; }

Expression Exponent::Scale(Expression y, int offset) const {
  const int shift = FormatOf(y).fraction_bits;
  const Expression total = offset == 0 ? BitsOf(sum_) : BitsOf(sum_) + offset;
  const Expression half = total >> 1;
  return y * FloatOf(half << shift) * FloatOf((total - half) << shift);
}

Expression Exp(Expression x) {
  return BoundedExp(AtLeast(AtMost(x, ExpLimit(x)), -ExpLimit(x)), 0);
}

Expression Exp2(Expression x) {
  const double limit = ForType(x, 152, 1076);
  const Expression bounded = AtLeast(AtMost(x, limit), -limit);
  const Exponent n(bounded, 1);
  const Expression r = bounded - n.value();
  return n.Scale(Fma(Polynomial(r, kExp232, kExp264), r, 1));
}

Expression Expm1(Expression x) {
  const Format format = FormatOf(x);
  const Expression bounded = AtLeast(AtMost(x, ForType(x, 89, 710)), -40);
  // The sum's lowest bits are the exponent field of 2^(n - 1), which is finite where 2^n is not.
  const double rounder = format.rounder + format.bias - 1;
  const Expression sum = Fma(bounded, log2e, rounder);
  const Expression r = SubtractLn2(bounded, sum - rounder);
  const Expression power = FloatOf(BitsOf(sum) << format.fraction_bits);
  const Expression half = Fma(Fma(r * r, Polynomial(r, kExpm132, kExpm164), r), power, power - 0.5);
  return Select(Abs(x) < 0x1p-60, x, half + half);
}

Expression BoundedExpm1(Expression x) {
  const Format format = FormatOf(x);
  const double rounder = format.rounder + format.bias;
  const Expression sum = Fma(x, log2e, rounder);
  // One word of log(2) is enough for the callers, whose results flatten out as |n| grows.
  const Expression r = Fma(sum - rounder, -ln2, x);
  const Expression power = FloatOf(BitsOf(sum) << format.fraction_bits);
  return Fma(Fma(r * r, Polynomial(r, kExpm132, kExpm164), r), power, power - 1);
}

Expression Sinh(Expression x) {
  const Expression a = Abs(x);
  const Expression z = x * x;
  const Expression half = HalfExp(x);
  const Expression near_zero = Fma(a * z, Polynomial(z, kSinh32, kSinh64), a);
  return FlipSign(Select(a < 1, near_zero, half - 0.25 / half), x);
}

Expression Cosh(Expression x) {
  const Expression half = HalfExp(x);
  return half + 0.25 / half;
}

Expression Tanh(Expression x) {
  const Expression a = AtMost(Abs(x), ForType(x, 10, 20));
  const Expression grown = BoundedExpm1(a + a);
  return FlipSign(grown / (grown + 2), x);
}

}  // namespace tracejit::math
