#include "ir/math/accuracy.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <random>
#include <utility>
#include <vector>

#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/math/expand.h"

namespace tracejit::math {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int FractionBits(Type type) {
  return type == Type::kFloat16 ? 10 : type == Type::kFloat32 ? 23 : 52;
}
int MaxExponent(Type type) {
  return type == Type::kFloat16 ? 15 : type == Type::kFloat32 ? 127 : 1023;
}
double RoundTo(Type type, double x) { return ToDouble(type, FromDouble(type, x)); }

// By Newton's method, on log(erfc) in the tails, where erf is too flat.
long double InverseErf(long double y) {
  const long double a = std::abs(y);
  if (!(a < 1)) return a == 1 ? y * kInfinity : NAN;
  long double x = std::sqrt(-std::log1p(-a * a));
  for (int i = 0; i < 7; ++i) {
    const long double slope = 2 * std::numbers::inv_sqrtpi_v<long double> * std::exp(-x * x);
    const long double tail = std::erfc(x);
    x += (a < 0.5 ? a - std::erf(x) : std::log(tail / (1 - a)) * tail) / slope;
  }
  return std::copysign(x, y);
}

// As its difference from the function at its positive zero, so that nothing cancels there.
long double Digamma(long double x) {
  constexpr long double kPi = std::numbers::pi_v<long double>;
  constexpr long double kZero = 1.4616321449683622;
  constexpr long double kRestOfZero = 9.549995429965697e-17;
  constexpr int kSteps = 64;
  if (x == 0) return -1 / x;
  if (x < 0) {
    return x == std::floor(x) ? NAN : Digamma(1 - x) - kPi / std::tan(kPi * (x - std::round(x)));
  }
  if (!std::isfinite(x)) return x;
  const long double offset = x - kZero - kRestOfZero;
  const long double zero = kZero + kRestOfZero;
  const long double u = 1 / ((zero + kSteps) * (zero + kSteps));
  const long double v = 1 / ((x + kSteps) * (x + kSteps));
  // The difference of Stirling's series, with u - v as a factor.
  long double sum =
      offset * (x + zero + 2 * kSteps) * u * v *
      (1 / 12.0L - (u + v) / 120 + (u * u + u * v + v * v) / 252 - (u + v) * (u * u + v * v) / 240);
  for (int k = kSteps; k >= 0; --k) sum += offset / (x + k) / (zero + k) / (k == kSteps ? 2 : 1);
  return sum + std::log1p(offset / (zero + kSteps));
}

long double LogAddExp(long double a, long double b) {
  if (a == b) return a + std::numbers::ln2_v<long double>;
  return std::fmax(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

class Sampler {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the sample must be the same in every run.
  explicit Sampler(Type type) : type_(type) {}

  std::pair<double, double> Draw(Op op) {
    const double a = RoundTo(type_, Number());
    if (op != Op::kPow || random_() % 4 == 0) return {a, Number()};
    // An exponent that puts the power anywhere between underflow and overflow.
    const double b = Signed(1.2 * MaxExponent(type_)) / std::log2(std::abs(a));
    return {a, a < 0 ? std::round(b) : b};
  }

 private:
  double Signed(double limit) {
    return static_cast<double>(static_cast<int64_t>(random_())) * 0x1p-63 * limit;
  }

  double Number() {
    const double digits = FractionBits(type_);
    switch (random_() % 8) {
      case 0: return ToDouble(type_, random_() >> (64 - 8 * SizeOf(type_)));
      case 1: return Signed(1);
      case 2: return Signed(2);
      case 3: return Signed(10);
      case 4: return Signed(1.2 * MaxExponent(type_));
      case 5: return Signed(std::exp2(Signed(digits)));
      case 6: return std::round(Signed(3)) + Signed(std::exp2(-std::abs(Signed(digits))));
      default:
        return std::round(Signed(std::exp2(std::abs(Signed(digits))))) * std::numbers::pi / 2;
    }
  }

  Type type_;
  std::mt19937_64 random_;
};

}  // namespace

std::vector<Op> ApproximatedOps() {
  return {Op::kRcp,      Op::kRsqrt, Op::kCbrt,  Op::kExp,     Op::kExp2,    Op::kLog,
          Op::kLog2,     Op::kPow,   Op::kSin,   Op::kCos,     Op::kTan,     Op::kAsin,
          Op::kAcos,     Op::kAtan,  Op::kAtan2, Op::kSinh,    Op::kCosh,    Op::kTanh,
          Op::kAsinh,    Op::kAcosh, Op::kAtanh, Op::kErf,     Op::kErfinv,  Op::kLgamma,
          Op::kLog1p,    Op::kExpm1, Op::kErfc,  Op::kDigamma, Op::kSigmoid, Op::kSoftplus,
          Op::kLogAddExp};
}

long double Reference(Op op, long double a, long double b) {
  switch (op) {
    case Op::kRcp: return 1 / a;
    case Op::kRsqrt: return 1 / std::sqrt(a);
    case Op::kErfinv: return InverseErf(a);
    case Op::kAtan2: return std::atan2(a, b);
    case Op::kPow: return std::pow(a, b);
    case Op::kCbrt: return std::cbrt(a);
    case Op::kExp: return std::exp(a);
    case Op::kExp2: return std::exp2(a);
    case Op::kLog: return std::log(a);
    case Op::kLog2: return std::log2(a);
    case Op::kSin: return std::sin(a);
    case Op::kCos: return std::cos(a);
    case Op::kTan: return std::tan(a);
    case Op::kAsin: return std::asin(a);
    case Op::kAcos: return std::acos(a);
    case Op::kAtan: return std::atan(a);
    case Op::kSinh: return std::sinh(a);
    case Op::kCosh: return std::cosh(a);
    case Op::kTanh: return std::tanh(a);
    case Op::kAsinh: return std::asinh(a);
    case Op::kAcosh: return std::acosh(a);
    case Op::kAtanh: return std::atanh(a);
    case Op::kErf: return std::erf(a);
    case Op::kLgamma: return std::lgamma(a);
    case Op::kLog1p: return std::log1p(a);
    case Op::kExpm1: return std::expm1(a);
    case Op::kErfc: return std::erfc(a);
    case Op::kDigamma: return Digamma(a);
    case Op::kSigmoid: return 1 / (1 + std::exp(-a));
    case Op::kSoftplus: return LogAddExp(a, 0);
    case Op::kLogAddExp: return LogAddExp(a, b);
    default: FailInternal(Name(op), " has no reference");
  }
}

double UlpError(Op op, Type type, double a, double b) {
  a = RoundTo(type, a);
  b = RoundTo(type, b);
  const long double actual =
      ToDouble(type, Evaluate(op, type, type, FromDouble(type, a), FromDouble(type, b)));
  const long double expected = Reference(op, a, b);
  if (std::isnan(actual) || std::isnan(expected)) {
    return std::isnan(actual) == std::isnan(expected) ? 0 : kInfinity;
  }
  if (actual == 0 && std::signbit(actual) != std::signbit(expected)) return kInfinity;
  if (std::isinf(expected)) return actual == expected ? 0 : kInfinity;

  // Infinity counts as the number after the largest.
  const long double overflow = std::ldexp(1.0L, MaxExponent(type) + 1);
  const long double target = std::clamp(expected, -overflow, overflow);
  long double scale = std::min(std::abs(target), overflow / 2);
  if (op == Op::kLgamma && type == Type::kFloat64 && a < -2) {
    scale = std::max(scale, std::lgamma(2.0L - a));
  }
  if (op == Op::kDigamma && type == Type::kFloat64 && a < 0) {
    scale = std::max(scale, Digamma(3.0L - a) + 1);
  }
  if (op == Op::kLogAddExp) scale = std::max<long double>(scale, std::abs(std::max(a, b)));
  const int exponent = std::max(std::ilogb(scale), 1 - MaxExponent(type));
  const long double error = std::abs(std::clamp(actual, -overflow, overflow) - target);
  return static_cast<double>(std::ldexp(error, FractionBits(type) - exponent));
}

WorstCase MeasureError(Op op, Type type, int samples) {
  Sampler sampler(type);
  WorstCase worst;
  for (int i = 0; i < samples; ++i) {
    const auto [a, b] = sampler.Draw(op);
    const double ulps = UlpError(op, type, a, b);
    if (ulps > worst.ulps) worst = {ulps, RoundTo(type, a), RoundTo(type, b)};
  }
  return worst;
}

}  // namespace tracejit::math
