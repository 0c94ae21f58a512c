#include "array/algebra/modulo.h"

#include <cmath>
#include <limits>

#include "ad/tape/ops.h"
#include "ir/base/scalar.h"
#include "ir/registry/scope.h"
#include "ir/trace/body.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/fast_math.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

using ad::Value;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value Abs(const Value& x) { return ad::Apply(Op::kAbs, x); }

// `a` less a multiple of `b`. That is exact, since the residual of a rounded quotient is a float,
// and it takes off as many leading bits as a float has.
Value Reduced(const Value& a, const Value& b) {
  return ad::Apply(Op::kFma, -ad::Apply(Op::kTrunc, a / b), b, a);
}

// Repeats that, in the rare lanes whose quotient was too large for once to be enough.
Value FullyReduced(const Value& rest, const Value& divisor) {
  const Var all = trace::True(rest.backend());
  trace::Body body = {Scope::Body(trace_state.scope), {}, {}, {}};
  body.mask = trace::Parameter(body.scope.get(), all);
  body.parameters = {trace::Parameter(body.scope.get(), rest.var())};
  {
    const ScopedContext context(body.scope.get(), body.mask, trace_state.strict);
    const Value current = body.parameters[0];
    const double growth = std::ldexp(1.0, rest.type() == Type::kFloat64 ? 1000 : 100);
    Value multiple = divisor;
    for (int i = 0; i < 2; ++i) {
      multiple = ad::Select(Abs(current / multiple) < kInfinity, multiple, multiple * growth);
    }
    body.results = {Reduced(current, multiple).var(),
                    ((Abs(current) >= Abs(divisor)) & (Abs(divisor) > 0)).var()};
  }
  return trace::MakeLoop(body, {rest.var()}, all, {}).results[0];
}

// A value that is less than `b` in magnitude, and differs from `a` by a multiple of it.
Value Residue(const Value& a, const Value& b) {
  const Type type = a.type();
  if (a.var().is_literal() && b.var().is_literal()) {
    const double rest =
        std::fmod(ToDouble(type, a.var().literal()), ToDouble(type, b.var().literal()));
    return ad::Broadcast(ad::Like(a, rest),
                         Extent::Free(trace::LaneSpec("mod", {&a.var(), &b.var()}).width));
  }
  const Value rest = ad::Select((Abs(a) >= Abs(b)) & (Abs(a / b) < kInfinity), Reduced(a, b), a);
  return ad::Select(Abs(b) > 0, FullyReduced(rest, b),
                    ad::Like(a, std::numeric_limits<double>::quiet_NaN()));
}

}  // namespace

Value FlooredModulo(const Value& a, const Value& b) {
  if (IsUnsignedInt(a.type())) return a % b;
  if (!IsFloat(a.type())) {
    const Value rest = a % b;
    return ad::Select(~ad::Equal(rest, 0) & ((rest ^ b) < 0), rest + b, rest);
  }
  if (a.type() == Type::kFloat16) {
    return ad::Cast(FlooredModulo(ad::Cast(a, Type::kFloat32), ad::Cast(b, Type::kFloat32)),
                    a.type());
  }
  const trace::ExactRounding exact(a.backend());
  const Value divisor = b.var();
  const Value rest = Residue(a.var(), divisor);
  const Value result =
      ad::Select(ad::Equal(rest, 0), ad::Apply(Op::kCopySign, ad::Like(rest, 0), divisor),
                 ad::Select((rest < 0) ^ (divisor < 0), rest + divisor, rest));
  if (b.tape() == nullptr) return ad::ReplaceGrad(result, a);
  const Value quotient = ad::Apply(Op::kRound, (Value(a.var()) - result) / divisor);
  return ad::ReplaceGrad(result, a - quotient * b);
}

}  // namespace tracejit::array
