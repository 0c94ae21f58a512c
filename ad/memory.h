// Differentiable gathers and scatters for indices that the library computed itself.
//
// Indices are UInt32 and must be in range in active lanes, and the thread's mask plays no part. A
// user's accesses go through ad/access.h.

#ifndef AD_MEMORY_H_
#define AD_MEMORY_H_

#include <cstdint>

#include "ad/value.h"
#include "ir/op.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

Value GatherUnchecked(const Value& array, const Var& index, const Var& mask);
Value GatherUnchecked(const Value& array, const Var& index);

// The next version of `array`; see trace::Scatter. Of lanes that overwrite one element, or that tie
// for its minimum or maximum, one alone gets the gradient.
Value ScatterUnchecked(ReduceOp op, const Value& array, const Value& value, const Var& index,
                       const Var& mask, bool disjoint = false);

// Private arrays of each lane. A value with Var::length() is one.
Value LocalFill(const Value& value, uint32_t length);
Value LocalReadUnchecked(const Value& local, const Var& index, const Var& mask);
Value LocalWriteUnchecked(const Value& local, const Value& value, const Var& index, const Var& mask);
Value LocalAdd(const Value& a, const Value& b);

}  // namespace tracejit::ad

#endif  // AD_MEMORY_H_
