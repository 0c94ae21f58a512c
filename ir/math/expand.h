// Rewrites elementwise ops into the primitives that backends implement.

#ifndef IR_MATH_EXPAND_H_
#define IR_MATH_EXPAND_H_

#include "absl/types/span.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/math/emitter.h"

namespace tracejit::math {

// Emits any elementwise op, on any type that the op table accepts, with a result of `type`.
Term Expand(Emitter& emitter, Op op, Type type, absl::Span<const Term> operands);

// Computes any elementwise op on one element, to the same bits as a kernel. The arguments are
// those of ApplyPrimitive.
Bits Evaluate(Op op, Type type, Type result, Bits a, Bits b = 0, Bits c = 0);

}  // namespace tracejit::math

#endif  // IR_MATH_EXPAND_H_
