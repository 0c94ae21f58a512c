// The problem: A x = b gives dx = inv(A) (db - dA x), but A is a function, and what it depends on
// is whatever it captured. Calling it again during a sweep might find other values there.
//
// The method: it is traced once, as the body of a scan of one step. That scan's rule knows the
// captures, and gives dA x and its transpose. The rule of the solution adds one more solve, which
// has this rule again.

#include "array/linalg/conjugate_gradients.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>

#include "absl/types/span.h"
#include "ad/function/scan.h"
#include "ad/function/scan_body.h"
#include "ad/function/scan_rule.h"
#include "ad/rules/memory.h"
#include "ad/rules/reduce.h"
#include "ad/tape/magnitude.h"
#include "ad/tape/ops.h"
#include "ad/tape/recording.h"
#include "ad/tape/references.h"
#include "ad/tape/rule.h"
#include "array/control/scan.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"
#include "ir/trace/builder.h"

namespace tracejit::array::linalg {
namespace {

using ad::RecordingScope;
using ad::Value;
using Vector = std::vector<Value>;

constexpr char kCall[] = "tracejit.linalg.cg()";
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct System {
  ad::ScanBody matrix;
  std::optional<ad::ScanBody> preconditioner;
  double relative_tolerance;
  uint32_t max_iterations;
};

Vector Applied(const ad::ScanBody& map, const Vector& x) {
  return ad::Scan(map, x, {}, {.length = 1});
}

Vector Joined(Vector first, absl::Span<const Value> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The type of the numbers that all parts of a vector share.
Type NumberType(const Vector& x) {
  const bool is_wide = std::ranges::count(x, Type::kFloat64, &Value::type) != 0;
  return is_wide ? Type::kFloat64 : Type::kFloat32;
}

Value Dot(const Vector& a, const Vector& b) {
  const Type type = NumberType(a);
  Value sum;
  for (size_t i = 0; i < a.size(); ++i) {
    sum =
        ad::AddTerms(sum, ad::Reduce(ReduceOp::kAdd, ad::Cast(a[i], type) * ad::Cast(b[i], type)));
  }
  return sum;
}

// factor x + y, or just the product if `y` is empty.
Vector Scaled(const Value& factor, Vector x, const Vector& y = {}) {
  for (size_t i = 0; i < x.size(); ++i) {
    const Value wide = ad::Cast(x[i], factor.type());
    const Value sum =
        y.empty() ? factor * wide : ad::Apply(Op::kFma, factor, wide, ad::Cast(y[i], wide.type()));
    x[i] = ad::Cast(sum, x[i].type());
  }
  return x;
}

Value LargestOf(const Vector& x) {
  Value largest;
  for (const Value& part : x) {
    const Value own =
        ad::Cast(ad::Reduce(ReduceOp::kMax, ad::Apply(Op::kAbs, part)), NumberType(x));
    largest = largest ? ad::Apply(Op::kMax, largest, own) : own;
  }
  return largest;
}

struct State {
  // The reverse of Flattened.
  static State Of(absl::Span<const Value> values, size_t parts) {
    const auto part = [&](size_t i) {
      return Vector(values.begin() + i * parts, values.begin() + (i + 1) * parts);
    };
    return {part(0), part(1), part(2), values[3 * parts], values[3 * parts + 1]};
  }

  // It ends with whether to go on.
  Vector Flattened(const Value& limit) const {
    return Joined(Joined(Joined(x, residual), direction), {alignment, error, error > limit});
  }

  Vector x;
  Vector residual;
  Vector direction;
  Value alignment;  // The residual times the preconditioned residual.
  Value error;      // The residual times itself.
};

// The state at `x`, whose direction is conjugate to that of the state before.
State StateAt(const System& system, Vector x, Vector residual, const State* before) {
  const Vector z = system.preconditioner ? Applied(*system.preconditioner, residual) : residual;
  const Value error = Dot(residual, residual);
  const Value alignment = system.preconditioner ? Dot(residual, z) : error;
  Vector direction = before ? Scaled(alignment / before->alignment, before->direction, z) : z;
  return {std::move(x), std::move(residual), std::move(direction), alignment, error};
}

State Step(const System& system, const State& state) {
  const Vector image = Applied(system.matrix, state.direction);
  const Value curvature = Dot(state.direction, image);
  const Value length = ad::Select((curvature > 0) & (state.alignment > 0),
                                  state.alignment / curvature, ad::Like(curvature, kNan));
  return StateAt(system, Scaled(length, state.direction, state.x),
                 Scaled(-length, image, state.residual), &state);
}

struct Solution {
  Vector x;
  Value status;
};

// Without derivatives. It solves for `b` scaled to about 1, so that no square leaves the range.
Solution Iterated(const System& system, const Vector& b, const Vector& start, double tolerance) {
  const RecordingScope suspended(RecordingScope::Kind::kSuspend);
  const Value largest = LargestOf(b);
  const ad::Magnitude magnitude = ad::MagnitudeOf({largest});
  Vector residual = Scaled(magnitude.inverse, b);
  // Far below the rounding error, the curvature would underflow.
  const double least = largest.type() == Type::kFloat32 ? 0x1p-34 : 0x1p-80;
  const double relative = std::max(system.relative_tolerance, least);
  const Value absolute = tolerance * Value(magnitude.inverse);
  const Value limit =
      ad::Apply(Op::kMax, relative * relative * Dot(residual, residual), absolute * absolute);

  Vector x;
  if (start.empty()) {
    for (const Value& part : b) x.emplace_back(trace::ZerosLike(part.var()));
  } else {
    x = Scaled(ad::Select(largest > 0, magnitude.inverse, ad::Like(largest, 0)), start);
    residual = Scaled(ad::Like(largest, -1), Applied(system.matrix, x), residual);
  }
  const Vector initial = StateAt(system, x, residual, nullptr).Flattened(limit);

  ad::ScanBody body;
  Vector carries;
  for (const Value& value : initial) carries.push_back(body.AddCarry(value, /*may_get_one=*/false));
  for (const Value& next : Step(system, State::Of(carries, b.size())).Flattened(limit)) {
    body.next.emplace_back(next);
  }
  const std::vector<Var> finals =
      ad::RunWhile(body, initial, initial.size() - 1, {.length = system.max_iterations});

  const State last = State::Of(Vector(finals.begin(), finals.end()), b.size());
  const Value is_sound = last.error < std::numeric_limits<double>::infinity();
  const Value steps = ad::Cast(finals.back(), Type::kInt32);
  const Value status = ad::Select(
      last.error > limit, ad::Apply(Op::kMax, steps, ad::Like(steps, 1)), ad::Like(steps, 0));
  return {Scaled(ad::Select(is_sound, magnitude.unit, ad::Like(largest, kNan)), last.x),
          ad::Select(is_sound, status, ad::Like(steps, -1))};
}

Vector WithDerivative(const System& system, const Vector& b, absl::Span<const Value> captures,
                      const Vector& x);

// Passes on the terms for the captures alone, which come after `parts` other inputs.
class CaptureAdjoints final : public ad::Adjoints {
 public:
  CaptureAdjoints(ad::Adjoints& all, size_t parts) : all_(all), parts_(parts) {}

  bool Wants(size_t input) const override { return input >= parts_ && all_.Wants(input); }
  void Add(size_t input, Value term) override {
    if (input >= parts_) all_.Add(input, std::move(term));
  }
  ad::Accumulator Borrow(size_t input) override { return all_.Borrow(input); }
  void Return(size_t input, ad::Accumulator sum) override { all_.Return(input, std::move(sum)); }

 private:
  ad::Adjoints& all_;
  size_t parts_;
};

// Its inputs are b, the captures, and the contents of x. Those of the product are x and the
// captures.
class SolutionRule : public ad::Rule, public ad::ReferenceHolder {
 public:
  explicit SolutionRule(System system)
      : system_(std::move(system)),
        parts_(system_.matrix.carries.size()),
        product_(ad::MakeScanRule(system_.matrix, ad::ScanFlow(system_.matrix), {.length = 1},
                                  std::vector<Var>(parts_))) {}

  std::string name() const override { return "cg"; }

  void VisitReferences(ad::ReferenceVisitor& visitor) const override {
    for (const auto* edges : {&system_.matrix.carries, &system_.matrix.next}) {
      for (const ad::Edge& edge : *edges) visitor.VisitNode(edge.node());
    }
    visitor.VisitRule(product_.get());
  }

  Vector Forward(const ad::RuleCall& call) override {
    Vector change(call.seeds.begin(), call.seeds.begin() + static_cast<ptrdiff_t>(parts_));
    const absl::Span<const Value> moved = Captures(call.seeds);
    if (std::ranges::any_of(moved, &Value::operator bool)) {
      const Vector slope = product_->Forward(
          {ProductInputs(call), Joined(Vector(parts_), moved), call.differentiable});
      for (size_t i = 0; i < parts_; ++i) {
        if (slope[i]) change[i] = ad::AddTerms(change[i], -slope[i]);
      }
    }
    return Solved(call, change);
  }

  void Backward(const ad::RuleCall& call, ad::Adjoints& adjoints) override {
    Vector dual = Solved(call, Vector(call.seeds.begin(), call.seeds.end()));
    for (size_t i = 0; i < parts_; ++i) adjoints.Add(i, std::exchange(dual[i], -dual[i]));
    CaptureAdjoints captures(adjoints, parts_);
    bool is_wanted = false;
    for (size_t i = 0; i + parts_ < call.inputs.size(); ++i) is_wanted |= captures.Wants(i);
    if (is_wanted) product_->Backward({ProductInputs(call), dual, call.differentiable}, captures);
  }

 private:
  absl::Span<const Value> Captures(absl::Span<const Value> inputs) const {
    return inputs.subspan(parts_, inputs.size() - 2 * parts_);
  }

  Vector ProductInputs(const ad::RuleCall& call) const {
    const auto part = [](absl::Span<const Value> x) { return Vector(x.begin(), x.end()); };
    const absl::Span<const Value> captures = Captures(call.inputs);
    return Joined(WithDerivative(system_, part(call.inputs.first(parts_)), captures,
                                 part(call.inputs.last(parts_))),
                  captures);
  }

  Vector Solved(const ad::RuleCall& call, Vector b) const {
    for (size_t i = 0; i < parts_; ++i) {
      const Var& like = call.inputs[i].var();
      b[i] = b[i] ? ad::Broadcast(b[i], like.width()) : trace::ZerosLike(like);
    }
    return WithDerivative(system_, b, Captures(call.inputs), Iterated(system_, b, {}, 0).x);
  }

  System system_;
  size_t parts_;
  Ref<ad::Rule> product_;
};

Vector WithDerivative(const System& system, const Vector& b, absl::Span<const Value> captures,
                      const Vector& x) {
  const Vector inputs = Joined(Joined(b, captures), x);
  if (!ad::NeedsRecording(inputs)) return x;
  std::vector<Var> outputs;
  for (const Value& part : x) outputs.push_back(part.var());
  return ad::Attach(MakeRef<SolutionRule>(system), inputs, outputs);
}

// The leaves that have elements.
std::vector<Array*> PartsOf(const Arrays& arrays) {
  std::vector<Array*> parts;
  for (const ArrayRef& array : arrays) {
    for (Array* leaf : LeavesOf(*array)) {
      if (leaf->value.width() != 0) parts.push_back(leaf);
    }
  }
  return parts;
}

Vector ValuesOf(const Arrays& arrays) {
  Vector values;
  for (const Array* part : PartsOf(arrays)) values.push_back(part->value);
  return values;
}

// A copy of the right side in which all entries of a nested array have its width.
Arrays Unknowns(const Arrays& b, const CgOptions& options) {
  if (b.empty()) Fail(ErrorKind::kType, kCall, ": `b` must be an array, or a PyTree of arrays.");
  Arrays copies;
  for (const ArrayRef& array : b) {
    const ArrayType& type = array->type();
    if (!type.is_jit() || !IsFloat(type.element()) || type.backend() != b[0]->type().backend()) {
      Fail(ErrorKind::kType, kCall, ": '", options.names.at(copies.size()), "' is a ",
           type.FullName(), ", but `b` must hold traced floats of one backend.");
    }
    copies.push_back(MapLeaves(*array, type, [&](Array& leaf) {
      return type.is_tensor() ? leaf.value : ad::Broadcast(leaf.value, Width(*array));
    }));
  }
  return copies;
}

Vector StartOf(const Arrays& unknowns, const Arrays& start) {
  if (start.empty()) return {};
  if (start.size() != unknowns.size()) FailInternal("cg has lost an array");
  const Arrays filled = CopyAll(unknowns);
  for (size_t i = 0; i < start.size(); ++i) {
    if (const Shape shape = ShapeOf(*start[i]); shape != ShapeOf(*filled[i])) {
      Fail(ErrorKind::kValue, kCall, ": `x0` has shape ", ShapeText(shape), " where `b` has ",
           ShapeText(ShapeOf(*filled[i])), ".");
    }
    Fill(kCall, *filled[i], *Convert(*start[i], filled[i]->type()));
  }
  return ValuesOf(filled);
}

uint32_t MostIterations(const Vector& b, const CgOptions& options) {
  if (!(options.relative_tolerance >= 0 && options.absolute_tolerance >= 0) ||
      options.max_iterations.value_or(0) < 0) {
    Fail(ErrorKind::kValue, kCall, ": `rtol`, `atol` and `maxiter` must be 0 or more.");
  }
  int64_t unknowns = 0;
  for (const Value& part : b) unknowns += part.width();
  return std::min<int64_t>(options.max_iterations.value_or(10 * unknowns),
                           std::numeric_limits<int32_t>::max());
}

}  // namespace

CgResult ConjugateGradients(const LinearMap& matrix, const Arrays& b, const CgOptions& options) {
  const Arrays x = Unknowns(b, options);
  const Vector right_side = ValuesOf(x);
  const ArrayType& status = x[0]->type().flat().WithElement(Type::kInt32);
  const uint32_t most = MostIterations(right_side, options);
  if (right_side.empty()) return {x, Constant(status, 0)};

  System system = {TraceMap(kCall, x, matrix, options.names), {}, options.relative_tolerance, most};
  if (options.preconditioner) {
    const RecordingScope suspended(RecordingScope::Kind::kSuspend);
    system.preconditioner = TraceMap(kCall, x, options.preconditioner, options.names);
  }
  const Solution solution =
      Iterated(system, right_side, StartOf(x, options.start), options.absolute_tolerance);
  const Vector values =
      WithDerivative(system, right_side, ad::ScanFlow(system.matrix).Captures(), solution.x);
  const std::vector<Array*> parts = PartsOf(x);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i]->value = ConvertValue(values[i], parts[i]->type());
  }
  return {x, MakeLeaf(status, solution.status)};
}

}  // namespace tracejit::array::linalg
