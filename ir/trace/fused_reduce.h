// Reduces a large pending array along an axis without storing it.

#ifndef IR_TRACE_FUSED_REDUCE_H_
#define IR_TRACE_FUSED_REDUCE_H_

#include "ir/base/routine.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

// The result of the kReduce `routine`. Each lane of a loop computes a short run of elements of
// `array` and combines them, and the routine is left with only these partial results. Empty if the
// array is stored already, or is small, or its shape or formula does not suit, as when it sums the
// rows of what a matrix product gives.
Var FusedReduce(const Routine& routine, const Var& array);

}  // namespace tracejit::trace

#endif  // IR_TRACE_FUSED_REDUCE_H_
