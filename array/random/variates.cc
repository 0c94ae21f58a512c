#include "array/random/variates.h"

#include <array>
#include <numbers>

#include "ad/tape/ops.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "ir/trace/fast_math.h"

namespace tracejit::array {
namespace {

using ad::Value;

// Half precision is too coarse to compute in.
Type WorkingType(Type type) { return type == Type::kFloat16 ? Type::kFloat32 : type; }

int FractionBits(Type type) { return type == Type::kFloat64 ? 52 : 23; }

}  // namespace

Value JoinWords(const Value& low, const Value& high) {
  return ad::Cast(low, Type::kUInt64) | (ad::Cast(high, Type::kUInt64) << 32);
}

Value UniformFromBits(const Value& bits, Type type) {
  if (type == Type::kFloat16) {
    // Rounding must not reach 1.
    const Value single = UniformFromBits(bits, Type::kFloat32);
    return ad::Cast(ad::Apply(Op::kMin, single, ad::Like(single, 1 - 0x1p-11)), type);
  }
  // The bits become the fraction of a float in [1, 2).
  const Type word = UnsignedLike(type);
  const int excess = static_cast<int>(8 * SizeOf(bits.type())) - FractionBits(type);
  const Value fraction =
      excess > 0 ? ad::Cast(bits >> excess, word) : ad::Cast(bits, word) << -excess;
  const Value one = trace::Literal(bits.backend(), word, FromDouble(type, 1));
  return ad::Bitcast(fraction | one, type) - 1;
}

Value NormalFromBits(const Value& bits, Type type) {
  const Type working = WorkingType(type);
  const Value uniform = UniformFromBits(bits, working);
  // Zero would give an infinity, so it moves to the middle of the step that it stands for.
  const double least = working == Type::kFloat64 ? 0x1p-33 : 0x1p-24;
  const Value centered = 2 * ad::Apply(Op::kMax, uniform, ad::Like(uniform, least)) - 1;
  return ad::Cast(std::numbers::sqrt2 * ad::Apply(Op::kErfinv, centered), type);
}

std::array<Value, 2> NormalPairFromBits(const Value& radius_bits, const Value& angle_bits,
                                        Type type) {
  // An approximate logarithm may be positive just below 1.
  const trace::ExactRounding exact(radius_bits.backend());
  const Type working = WorkingType(type);
  const Value tail = 1 - UniformFromBits(radius_bits, working);
  const Value radius = ad::Apply(Op::kSqrt, -2 * ad::Apply(Op::kLog, tail));
  const Value angle = 2 * std::numbers::pi * UniformFromBits(angle_bits, working);
  return {ad::Cast(radius * ad::Apply(Op::kCos, angle), type),
          ad::Cast(radius * ad::Apply(Op::kSin, angle), type)};
}

}  // namespace tracejit::array
