// Shapes of 1 or more are drawn by rejection (Marsaglia and Tsang, 2000). A smaller shape a is
// drawn as a + 1, times a uniform variate to the power 1 / a.
//
// The problem: the derivative of the accepted draw is biased, as it misses the draws that a change
// of the shape would reject. The method: a variate z moves so that its distribution function stays
// the same (Figurnov, Mohamed and Mnih, 2018). That slope is an integral over the tail beyond z,
// and a fixed quadrature makes it a formula that has derivatives in turn. The usual series and
// continued fraction would need a loop whose length grows with the shape.

#include "array/random/gamma.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ad/tape/ops.h"
#include "ad/tape/rule.h"
#include "array/control/loops.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "array/random/philox.h"
#include "array/random/variates.h"
#include "ir/base/op.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"
#include "ir/trace/fast_math.h"

namespace tracejit::array {
namespace {

using ad::Value;

constexpr int kPhiloxRounds = 7;

Value Of(Op op, const Value& x) { return ad::Apply(op, x); }

// Gauss-Legendre quadrature on [0, 1]: node i of `count`, and its weight.
std::pair<double, double> QuadraturePoint(int i, int count) {
  double x = std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5));
  double slope = 0;
  for (int step = 0; step < 5; ++step) {
    double previous = 1;
    double legendre = x;
    for (int n = 2; n <= count; ++n) {
      previous = std::exchange(legendre, ((2 * n - 1) * x * legendre - (n - 1) * previous) / n);
    }
    slope = count * (x * legendre - previous) / (x * x - 1);
    x -= legendre / slope;
  }
  return {(1 - x) / 2, 1 / ((1 - x * x) * slope * slope)};
}

// With c = log(z) - digamma(a), dz/da is the integral of z (c + s) exp(a s - z expm1(s)) over s,
// from 0 to the infinity with the sign of c. On that side nothing cancels.
Value Slope(const Value& shape, const Value& variate) {
  const bool is_single = shape.type() == Type::kFloat32;
  const int points = is_single ? 16 : 32;
  const double depth = is_single ? 20 : 38;
  const Value a = ad::Cast(shape, Type::kFloat64);
  const Value z = ad::Cast(variate, Type::kFloat64);
  const Value c = Of(Op::kLog, z) - Of(Op::kDigamma, a);
  const auto exponent = [](const Value& a, const Value& z, const Value& s) {
    return a * s - z * Of(Op::kExpm1, s);
  };

  // The integral ends a little past where the exponent is -depth. A parabola gives a first guess.
  const Value a0 = a.var();
  const Value z0 = z.var();
  const Value root = Of(Op::kSqrt, (z0 - a0) * (z0 - a0) + 2 * depth * z0);
  const Value above = Of(Op::kLog1p, (depth + a0 * (2 * depth / (root + (z0 - a0)))) / z0);
  const Value guess = -2 * depth / (root + (a0 - z0));
  const Value below = guess - (exponent(a0, z0, guess) + depth) / (a0 - z0 * Of(Op::kExp, guess));
  const Value end = ad::Select(Value(c.var()) > 0, above, below);

  Value sum = ad::Like(z, 0);
  for (int i = 0; i < points; ++i) {
    const auto [node, weight] = QuadraturePoint(i, points);
    const Value s = node * end;
    sum = sum + weight * (c + s) * Of(Op::kExp, exponent(a, z, s));
  }
  return ad::Cast(z * end * sum, shape.type());
}

Value WithSlope(const Value& a, const Var& variate);

// Its inputs are the shape, and the contents of the variate.
class GammaRule : public ad::Rule {
 public:
  std::string name() const override { return "gamma"; }
  std::optional<uint64_t> variant() const override { return 0; }

  std::vector<Value> Forward(const ad::RuleCall& call) override {
    const Value& a = call.inputs[0];
    return {ad::Apply(Op::kScale, call.seeds[0], Slope(a, WithSlope(a, call.inputs[1].var())))};
  }

  void Backward(const ad::RuleCall& call, ad::Adjoints& adjoints) override {
    adjoints.Add(0, Forward(call)[0]);
  }
};

Value WithSlope(const Value& a, const Var& variate) {
  return ad::AttachOne(MakeRef<GammaRule>(), {a, variate}, variate);
}

// For a shape of 1 or more. NaN ends the loop.
Var DrawByRejection(const Value& seed, const Value& a) {
  const Type type = a.type();
  const Value bits = ad::Bitcast(seed + 1, Type::kUInt64);
  const PhiloxKey key = {ad::Cast(bits, Type::kUInt32), ad::Cast(bits >> 32, Type::kUInt32)};
  const Value d = a - 1.0 / 3;
  const Value c = Of(Op::kRsqrt, 9 * d);
  const auto leaf = [](const Value& x) {
    return MakeLeaf(ArrayType::Flat(x.backend(), /*differentiable=*/false, x.type()), x);
  };
  const Value zero = ad::Like(key[0], 0);
  const auto attempt = [&](Arrays& state) {
    const Value count = state[1]->value;
    const PhiloxBlock block = Philox(key, {count, zero, zero, zero}, kPhiloxRounds);
    const bool is_wide = type == Type::kFloat64;
    const Value x = NormalFromBits(is_wide ? JoinWords(block[0], block[1]) : block[0], type);
    const Value u = UniformFromBits(is_wide ? JoinWords(block[2], block[3]) : block[2], type);
    // The candidate is d (1 + t)^3. In terms of t, its test does not cancel for a large d.
    const Value t = c * x;
    const Value inside = ad::Apply(Op::kMax, t, ad::Like(t, -1 + 0x1p-23));
    const Value bound = 0.5 * x * x + d * (3 * Of(Op::kLog1p, inside) - t * (3 + t * (3 + t)));
    state = {leaf((t <= -1) | (Of(Op::kLog, 1 - u) > bound)), leaf(count + 1), leaf(1 + t)};
  };
  const Arrays last =
      WhileLoop({leaf(seed < 1), leaf(zero), leaf(ad::Like(a, 1))},
                [](Arrays& state) { return state[0]; }, attempt, {.mode = Mode::kSymbolic});
  const Value& root = last[2]->value;
  return (d * root * root * root).var();
}

// A gamma variate as `body * exp(log_factor)`, which may be too small for its type.
struct Parts {
  Parts(const Value& seed, const Value& shape) {
    const trace::ExactRounding exact(seed.backend());
    const Value a = shape.type() == Type::kFloat16 ? ad::Cast(shape, Type::kFloat32) : shape;
    const Value is_small = a < 1;
    const Value raised = ad::Select(a < 0, ad::Like(a, std::numeric_limits<double>::quiet_NaN()),
                                    ad::Select(is_small, a + 1, a));
    body = WithSlope(raised, DrawByRejection(seed, raised.var()));
    // It is negative even if the seed rounds to 1, so that a shape of zero gives zero.
    const Value log = Of(Op::kLog, ad::Cast(seed + 0x1p-53, a.type())) - 0x1p-60;
    log_factor = ad::Select(is_small, log / Of(Op::kAbs, a), ad::Like(a, 0));
  }

  Value body;
  Value log_factor;
};

}  // namespace

Value GammaVariate(const Value& seed, const Value& a) {
  const Parts parts(seed, a);
  return ad::Cast(parts.body * Of(Op::kExp, parts.log_factor), a.type());
}

Value BetaVariate(const Value& seed_a, const Value& seed_b, const Value& a, const Value& b) {
  const Parts x(seed_a, a);
  const Parts y(seed_b, b);
  const Value logit = Of(Op::kLog, x.body / y.body) + (x.log_factor - y.log_factor);
  return ad::Cast(Of(Op::kSigmoid, logit), a.type());
}

}  // namespace tracejit::array
