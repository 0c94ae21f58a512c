// The derivatives of elementwise ops. Each is stated once, in differentiable ops, for both modes.

#ifndef AD_TAPE_PARTIALS_H_
#define AD_TAPE_PARTIALS_H_

#include <array>
#include <cstddef>

#include "ad/tape/value.h"
#include "ir/base/op.h"

namespace tracejit::ad {

struct Primals {
  std::array<Value, 3> operands;
  Value result;
};

// `seed` times the partial derivative by operand number `i`. It is zero wherever `seed` is, even if
// the partial is infinite or NaN, as on the side of a select that is not taken. The result has
// the type of `seed`, which may be Float32 for primals in Float16.
Value Chain(Op op, size_t i, const Primals& primals, const Value& seed);

// Chain for forward mode. Where a function has flattened out, as 1 / x has at infinity, the result
// is zero even if the tangent has overflowed. Reverse mode meets the zero first, and needs no help.
Value ChainTangent(Op op, size_t i, const Primals& primals, const Value& tangent);

// If Chain only scales `seed` by one of the primals, in their own precision, that one, and
// otherwise null. Adding such a term to others is then a single kScaleAdd.
const Value* FactorOf(Op op, size_t i, const Primals& primals, const Value& seed);

// The primals that Chain reads: bit `k` for operand `k`, and kNeedsResult. The tape keeps no
// others.
inline constexpr unsigned kNeedsResult = 8;
unsigned PrimalsNeeded(Op op, size_t i);

}  // namespace tracejit::ad

#endif  // AD_TAPE_PARTIALS_H_
