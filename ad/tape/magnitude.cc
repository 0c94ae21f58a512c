#include "ad/tape/magnitude.h"

#include <cstdint>

#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {

// It works on the exponent fields, in a few integer instructions and with no division.
Magnitude MagnitudeOf(absl::Span<const Value> values) {
  const Type type = values[0].type();
  const bool is_single = type == Type::kFloat32;
  const Type word = is_single ? Type::kInt32 : Type::kInt64;
  const uint64_t bias = is_single ? 127 : 1023;
  const auto field = [&](uint64_t exponent) {
    return trace::Literal(values[0].backend(), word, exponent << (is_single ? 23 : 52));
  };
  const Var mask = field(2 * bias + 1);
  Var largest = field(1);
  for (const Value& value : values) {
    const Var exponent = trace::Apply(Op::kAnd, trace::Bitcast(value.var(), word), mask);
    largest = trace::Apply(Op::kMax, largest, exponent);
  }
  largest = trace::Apply(Op::kMin, largest, field(2 * bias - 1));
  return {trace::Bitcast(largest, type),
          trace::Bitcast(trace::Apply(Op::kSub, field(2 * bias), largest), type)};
}

}  // namespace tracejit::ad
