// Differentiable reductions, scans and matrix products.

#ifndef AD_RULES_REDUCE_H_
#define AD_RULES_REDUCE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"

namespace tracejit::ad {

// All lanes of `x` combined into one. Lanes that tie for a minimum or maximum share the gradient
// equally.
Value Reduce(ReduceOp op, const Value& x);

// The transpose of a sum along the middle axis of `shape`: each element of `x`, of shape (outer,
// inner), `length` times. Its own transpose is that sum.
Value Spread(const Routine& shape, const Value& x);

// Any routine. A reduction along an axis fuses with its producer where that is faster.
Value RunRoutine(const Routine& routine, absl::Span<const Value> inputs);

}  // namespace tracejit::ad

#endif  // AD_RULES_REDUCE_H_
