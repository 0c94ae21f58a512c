// The length and the direction of a vector in each lane, with derivatives of any order.
//
// Neither they nor their derivatives overflow or underflow where the result fits. The components
// are one or more floats of one type, and Float16 is computed in Float32.

#ifndef AD_RULES_LENGTH_H_
#define AD_RULES_LENGTH_H_

#include <vector>

#include "absl/types/span.h"
#include "ad/tape/value.h"

namespace tracejit::ad {

// Its derivatives at the zero vector are zero.
Value Length(absl::Span<const Value> components);

// The vector over its length, which is NaN for the zero vector.
std::vector<Value> Direction(absl::Span<const Value> components);

}  // namespace tracejit::ad

#endif  // AD_RULES_LENGTH_H_
