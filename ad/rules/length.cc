// The problem: squares overflow and underflow long before a length does. Scaling the vector cures
// the value, but the chain rule would then take a gradient through the scale and back, and lose it.
//
// The method: each function is one rule, stated in terms of the other. With the length n and the
// direction u, dn = u . dx and du = (dx - u (u . dx)) / n.

#include "ad/rules/length.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "ad/tape/magnitude.h"
#include "ad/tape/ops.h"
#include "ad/tape/rule.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"

namespace tracejit::ad {
namespace {

using Vector = absl::Span<const Value>;

Value Scale(const Value& seed, const Value& factor) { return Apply(Op::kScale, seed, factor); }

std::vector<Value> CastAll(Vector x, Type type) {
  std::vector<Value> cast;
  cast.reserve(x.size());
  for (const Value& component : x) cast.push_back(Cast(component, type));
  return cast;
}

// The length of `scale * x`, without derivatives.
Value ScaledLength(Vector x, const Var& scale) {
  Value sum;
  for (const Value& component : x) {
    const Value y = scale ? Value(component.var()) * scale : component.var();
    sum = sum ? Apply(Op::kFma, y, y, sum) : y * y;
  }
  return Apply(Op::kSqrt, sum);
}

// A vector's length is `root * magnitude.unit`.
struct Measure {
  explicit Measure(Vector x) {
    // Constants, which all arrays of the scalar backend are, show whether they need a scale.
    if (std::ranges::all_of(x, [](const Value& each) { return each.var().is_literal(); })) {
      root = ScaledLength(x, Var());
      const Var& known = root.var();
      const double length = known.is_literal() ? ToDouble(known.type(), known.literal()) : 0;
      if (length > 0x1p-40 && length < 0x1p40) {
        magnitude.unit = magnitude.inverse = Like(root, 1).var();
        return;
      }
    }
    magnitude = MagnitudeOf(x);
    root = ScaledLength(x, magnitude.inverse);
  }

  Magnitude magnitude;
  Value root;
};

// `x * scale * factor`, without the derivatives of `x`.
std::vector<Value> Rescaled(Vector x, const Value& scale, const Value& factor) {
  std::vector<Value> y;
  y.reserve(x.size());
  for (const Value& component : x) y.push_back(Value(component.var()) * scale * factor);
  return y;
}

// The inputs of both rules: the components, and then what saves measuring them again.
struct Inputs {
  explicit Inputs(const RuleCall& call)
      : x(call.inputs.first(call.inputs.size() - 2)),
        scale(call.inputs[x.size()]),
        root(call.inputs.back()) {}

  static absl::InlinedVector<Value, 6> Of(Vector x, const Measure& measure) {
    absl::InlinedVector<Value, 6> inputs(x.begin(), x.end());
    inputs.insert(inputs.end(), {measure.magnitude.inverse, measure.root});
    return inputs;
  }

  Vector x;
  Value scale;
  Value root;
};

// The sum of `seeds[i] * u[i]`. At least one of those seeds is not empty.
Value Along(Vector u, Vector seeds) {
  Value sum;
  for (size_t i = 0; i < u.size(); ++i) {
    if (seeds[i]) sum = sum ? sum + Scale(seeds[i], u[i]) : Scale(seeds[i], u[i]);
  }
  return sum;
}

class LengthRule : public Rule {
 public:
  std::string name() const override { return "norm"; }
  std::optional<uint64_t> variant() const override { return 0; }

  std::vector<Value> Forward(const RuleCall& call) override {
    return {Along(Slopes(call), call.seeds)};
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    const std::vector<Value> slopes = Slopes(call);
    for (size_t i = 0; i < slopes.size(); ++i) {
      if (adjoints.Wants(i)) adjoints.Add(i, Scale(call.seeds[0], slopes[i]));
    }
  }

 private:
  static std::vector<Value> Slopes(const RuleCall& call) {
    const auto [x, scale, root] = Inputs(call);
    const Value zero = Like(root, 0);
    const Value is_zero = Equal(root, zero);
    if (!call.differentiable)
      return Rescaled(x, scale, Select(is_zero, zero, Apply(Op::kRcp, root)));
    std::vector<Value> slopes = Direction(x);
    for (Value& slope : slopes) slope = Select(is_zero, zero, slope);
    return slopes;
  }
};

// Its Jacobian is symmetric, so both modes do the same.
class DirectionRule : public Rule {
 public:
  std::string name() const override { return "normalize"; }
  std::optional<uint64_t> variant() const override { return 0; }

  std::vector<Value> Forward(const RuleCall& call) override {
    const auto [x, scale, root] = Inputs(call);
    const Value factor = Apply(Op::kRcp, root);
    std::vector<Value> u = call.differentiable ? Direction(x) : Rescaled(x, scale, factor);
    const Value inverse_length = call.differentiable ? Apply(Op::kRcp, Length(x)) : factor * scale;
    const Value along = Along(u, call.seeds);
    for (size_t i = 0; i < u.size(); ++i) {
      const Value radial = Scale(along, u[i]);
      u[i] = Scale(call.seeds[i] ? call.seeds[i] - radial : -radial, inverse_length);
    }
    return u;
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    std::vector<Value> terms = Forward(call);
    for (size_t i = 0; i < terms.size(); ++i) adjoints.Add(i, std::move(terms[i]));
  }
};

}  // namespace

Value Length(Vector components) {
  if (components[0].type() == Type::kFloat16)
    return Cast(Length(CastAll(components, Type::kFloat32)), Type::kFloat16);
  const Measure measure(components);
  Value length = measure.root * measure.magnitude.unit;
  if (!NeedsRecording(components)) return length;
  return AttachOne(MakeRef<LengthRule>(), Inputs::Of(components, measure), length.var());
}

std::vector<Value> Direction(Vector components) {
  if (components[0].type() == Type::kFloat16)
    return CastAll(Direction(CastAll(components, Type::kFloat32)), Type::kFloat16);
  const Measure measure(components);
  std::vector<Value> u =
      Rescaled(components, measure.magnitude.inverse, Apply(Op::kRcp, measure.root));
  if (!NeedsRecording(components)) return u;
  absl::InlinedVector<Var, 4> outputs;
  for (const Value& component : u) outputs.push_back(component.var());
  return Attach(MakeRef<DirectionRule>(), Inputs::Of(components, measure), outputs);
}

}  // namespace tracejit::ad
