// Differentiable gathers and scatters for indices that the library computed itself.
//
// Indices are UInt32 and must be in range in active lanes, and the thread's mask plays no part. A
// user's accesses go through ad/function/access.h.

#ifndef AD_RULES_MEMORY_H_
#define AD_RULES_MEMORY_H_

#include <cstdint>

#include "ad/tape/value.h"
#include "ir/base/op.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

Value GatherUnchecked(const Value& array, const Var& index, const Var& mask);
Value GatherUnchecked(const Value& array, const Var& index);

// The next version of `array`; see trace::Scatter. Of lanes that overwrite one element, the one
// that wins gets the gradient. Values that tie for its minimum or maximum share it.
Value ScatterUnchecked(ReduceOp op, const Value& array, const Value& value, const Var& index,
                       const Var& mask, bool disjoint = false);

// The same for an atomic op, and the old elements.
struct AtomicValues {
  Value array;
  Value old;
};
AtomicValues AtomicUnchecked(AtomicOp op, const Value& array, const Value& value, const Var& index,
                             const Var& mask, const Var& expected);

// Private arrays of each lane. A value with Var::length() is one.
Value LocalFill(const Value& value, uint32_t length);
Value LocalReadUnchecked(const Value& local, const Var& index, const Var& mask);
Value LocalWriteUnchecked(const Value& local, const Value& value, const Var& index,
                          const Var& mask);

// The sum of two values, local arrays or not, either of which may be empty for zero.
Value AddTerms(const Value& a, const Value& b);

}  // namespace tracejit::ad

#endif  // AD_RULES_MEMORY_H_
