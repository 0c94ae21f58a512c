// Powers of two that keep sums of squares in range. Scaling by one rounds nothing, so ordinary
// arguments give the bits that they would without it.

#ifndef AD_TAPE_MAGNITUDE_H_
#define AD_TAPE_MAGNITUDE_H_

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// Both are normal numbers, even for zeros, infinities and NaN. They have no derivative, which suits
// a formula that is the same function for any scale.
struct Magnitude {
  Var unit;     // The largest power of two that is at most the largest of the values.
  Var inverse;  // One over it.
};

// `values` are one or more, and all Float32 or all Float64.
Magnitude MagnitudeOf(absl::Span<const Value> values);

}  // namespace tracejit::ad

#endif  // AD_TAPE_MAGNITUDE_H_
