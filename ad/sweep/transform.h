// Derivatives of functions, which nest to any depth and leave stored gradients and edges alone.

#ifndef AD_SWEEP_TRANSFORM_H_
#define AD_SWEEP_TRANSFORM_H_

#include <vector>

#include "absl/types/span.h"
#include "ad/tape/value.h"

namespace tracejit::ad {

// A new variable with the contents of `x`. Outer derivatives pass through it to `x`. A value that
// is no float is returned as it is. Call the function on these, with recording resumed for them.
Value Watch(const Value& x);

// Whether `outputs` depend on anything on the tape besides `watched`, or `watched` do. If not, they
// can be detached once their derivatives are known.
bool HasOuterDerivative(absl::Span<const Value> outputs, absl::Span<const Value> watched);

// The tangents of `outputs`, and the cotangents of `watched`. Seeds may be empty, for zero, and are
// cast and broadcast. Results are never empty. They are on the tape exactly if an outer derivative
// can reach them.
std::vector<Value> Pushforward(absl::Span<const Value> watched, absl::Span<const Value> outputs,
                               absl::Span<const Value> tangents);
std::vector<Value> Pullback(absl::Span<const Value> watched, absl::Span<const Value> outputs,
                            absl::Span<const Value> cotangents);

}  // namespace tracejit::ad

#endif  // AD_SWEEP_TRANSFORM_H_
