#include "tests/cuda_driver/ptx/float_ops.h"

#include <cmath>
#include <cstdint>

#include "tests/cuda_driver/ptx/floats.h"
#include "tests/cuda_driver/ptx/warp.h"

namespace cuda_stand_in {
namespace {

using In = const Instruction&;

constexpr std::string_view kFloats = "f16 f16x2 f32 f64";

struct Reals {
  double a, b, c;
};

template <auto kFormula>
[[gnu::always_inline]] inline uint64_t Compute(In in, int bits, Sources x) {
  const double result =
      kFormula(in, Reals{ToDouble(bits, x.a, in.flush), ToDouble(bits, x.b, in.flush),
                         ToDouble(bits, x.c, in.flush)});
  return FromDouble(bits, in.saturate ? Saturate(result) : result, in.flush);
}

template <auto kFormula>
uint64_t ComputeSingle(In in, Sources x) {
  return Compute<kFormula>(in, 32, x);
}

template <auto kFormula>
uint64_t ComputeAny(In in, Sources x) {
  const int bits = in.type.packed ? 16 : in.type.bits;
  uint64_t result = 0;
  for (int shift = 0; shift < in.type.bits; shift += bits) {
    result |= Compute<kFormula>(in, bits, {x.a >> shift, x.b >> shift, x.c >> shift}) << shift;
  }
  return result;
}

bool IsHalf(Type type) { return type.bits == 16 || type.packed; }

Type TakeTypeAndFlush(Decoder& d, std::string_view allowed) {
  const Type type = d.out().type = d.TakeType(allowed);
  if (type.bits != 64) d.out().flush = d.Take("ftz");
  return type;
}

template <auto kFormula>
void Bind(Decoder& d, int arity) {
  const Type type = d.out().type;
  d.ExpectOperands(arity + 1);
  d.SetDestination(0, d.operand(0), type);
  for (int slot = 0; slot < arity; ++slot) d.SetSource(slot, d.operand(slot + 1), type);
  d.out().execute = type.bits == 32 && !type.packed ? Rounded<EachLane<ComputeSingle<kFormula>>>
                                                    : Rounded<EachLane<ComputeAny<kFormula>>>;
}

double Add(In, Reals x) { return x.a + x.b; }
double Subtract(In, Reals x) { return x.a - x.b; }
double Multiply(In, Reals x) { return x.a * x.b; }
double Divide(In, Reals x) { return x.a / x.b; }
double Reciprocal(In, Reals x) { return 1 / x.a; }
double Root(In, Reals x) { return std::sqrt(x.a); }
double ReciprocalRoot(In, Reals x) { return 1 / std::sqrt(x.a); }
double Sine(In, Reals x) { return std::sin(x.a); }
double Cosine(In, Reals x) { return std::cos(x.a); }
double Log2(In, Reals x) { return std::log2(x.a); }
double Exp2(In, Reals x) { return std::exp2(x.a); }
double Tanh(In, Reals x) { return std::tanh(x.a); }
double Absolute(In, Reals x) { return std::fabs(x.a); }
double Negate(In, Reals x) { return -x.a; }

// Through double, a fused result in single precision would be rounded twice.
double Fused(In in, Reals x) {
  if (in.type.bits != 32 || in.type.packed) return std::fma(x.a, x.b, x.c);
  return std::fmaf(static_cast<float>(x.a), static_cast<float>(x.b), static_cast<float>(x.c));
}

// A NaN loses, unless `mode` says that it spreads. Positive zero is greater than negative zero.
template <bool kMaximum>
double Extreme(In in, Reals x) {
  if (std::isnan(x.a)) return in.mode != 0 ? x.a : x.b;
  if (std::isnan(x.b)) return in.mode != 0 ? x.b : x.a;
  const bool greater = x.a == x.b ? std::signbit(x.b) : x.a > x.b;
  return greater == kMaximum ? x.a : x.b;
}

template <auto kFormula, int kArity>
void DecodeArithmetic(Decoder& d) {
  const Type type = TakeTypeAndFlush(d, kFloats);
  const bool rounds = IsHalf(type) ? d.Take("rn") : d.TakeRounding();
  if (kArity == 3 && !rounds) d.Reject("needs a rounding modifier");
  if (type.bits != 64) d.out().saturate = d.Take("sat");
  Bind<kFormula>(d, kArity);
}

template <auto kFormula, int kArity>
void DecodeRoundedOrApproximate(Decoder& d) {
  const Type type = TakeTypeAndFlush(d, "f32 f64");
  bool known = d.TakeRounding();
  if (!known && type.bits == 32) known = d.Take("approx") || (kArity == 2 && d.Take("full"));
  if (!known && d.opcode() == "rcp") known = d.out().flush = d.Take("approx") && d.Take("ftz");
  if (!known) d.Reject("needs a rounding modifier");
  Bind<kFormula>(d, kArity);
}

template <auto kFormula>
void DecodeApproximate(Decoder& d, std::string_view allowed) {
  d.TakeOne({"approx"});
  d.out().type = d.TakeType(allowed);
  d.out().flush = d.Take("ftz");
  if (IsHalf(d.out().type) || d.opcode() == "tanh") d.RequireTarget(75, 70);
  Bind<kFormula>(d, 1);
}

template <bool kMaximum>
void DecodeExtreme(Decoder& d) {
  const Type type = TakeTypeAndFlush(d, kFloats);
  d.out().mode = type.bits != 64 && d.Take("NaN");
  if (IsHalf(type) || d.out().mode != 0) d.RequireTarget(80, 70);
  Bind<Extreme<kMaximum>>(d, 2);
}

template <auto kFormula>
void DecodeSign(Decoder& d) {
  if (IsHalf(TakeTypeAndFlush(d, kFloats))) d.RequireTarget(53, d.opcode() == "abs" ? 65 : 60);
  Bind<kFormula>(d, 1);
}

// The sign comes from the first source.
void DecodeCopySign(Decoder& d) {
  const Type type = d.out().type = d.TakeType("f32 f64");
  d.SetOperands(type, {type, type});
  d.out().execute = EachLane<[](In in, Sources x) {
    const uint64_t magnitude = in.type.mask() / 2;
    return (x.a & ~magnitude) | (x.b & magnitude);
  }>;
}

void DecodeTest(Decoder& d) {
  enum { kFinite, kInfinite, kNumber, kNotANumber, kNormal, kSubnormal };
  d.out().mode = d.TakeOne({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  d.SetOperands(kPredicate, {d.out().type = d.TakeType("f32 f64")});
  d.out().execute = EachLane<[](In in, Sources x) {
    const double value = ToDouble(in.type.bits, x.a, false);
    const bool subnormal = FlushSubnormal(in.type.bits, x.a) != x.a;
    switch (in.mode) {
      case kFinite: return std::isfinite(value);
      case kInfinite: return std::isinf(value);
      case kNumber: return !std::isnan(value);
      case kNotANumber: return std::isnan(value);
      case kNormal: return std::isfinite(value) && !subnormal;  // PTX counts zero as normal.
      default: return subnormal;
    }
  }>;
}

}  // namespace

Rules FloatRules() {
  return {
      {"add", DecodeArithmetic<Add, 2>},
      {"sub", DecodeArithmetic<Subtract, 2>},
      {"mul", DecodeArithmetic<Multiply, 2>},
      {"fma", DecodeArithmetic<Fused, 3>},
      {"mad", DecodeArithmetic<Fused, 3>},
      {"div", DecodeRoundedOrApproximate<Divide, 2>},
      {"rcp", DecodeRoundedOrApproximate<Reciprocal, 1>},
      {"sqrt", DecodeRoundedOrApproximate<Root, 1>},
      {"rsqrt", [](Decoder& d) { DecodeApproximate<ReciprocalRoot>(d, "f32 f64"); }},
      {"sin", [](Decoder& d) { DecodeApproximate<Sine>(d, "f32"); }},
      {"cos", [](Decoder& d) { DecodeApproximate<Cosine>(d, "f32"); }},
      {"lg2", [](Decoder& d) { DecodeApproximate<Log2>(d, "f32"); }},
      {"ex2", [](Decoder& d) { DecodeApproximate<Exp2>(d, "f16 f16x2 f32"); }},
      {"tanh", [](Decoder& d) { DecodeApproximate<Tanh>(d, "f16 f16x2 f32"); }},
      {"min", DecodeExtreme<false>},
      {"max", DecodeExtreme<true>},
      {"abs", DecodeSign<Absolute>},
      {"neg", DecodeSign<Negate>},
      {"copysign", DecodeCopySign},
      {"testp", DecodeTest},
  };
}

}  // namespace cuda_stand_in
