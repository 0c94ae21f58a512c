// Turns accesses whose index has an IndexMap into shifted loads.
//
// A shift here is an index that rises by one from lane to lane within each row of a grid, and whose
// formula shows that. A CPU then needs no gather for it.

#ifndef IR_TRACE_STENCIL_H_
#define IR_TRACE_STENCIL_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

struct Shift {
  Var index;
  Var mask;
};
using Shifts = absl::InlinedVector<Shift, 4>;

// offset + the sum of stride * coordinate, in lanes that form a grid. `steps` are as in IndexMap.
Var AffineIndex(const Var& lanes, absl::Span<const int64_t> steps,
                absl::Span<const int64_t> strides, int64_t offset);

// Shifts with disjoint masks that together are the access, if it wraps, clamps or is masked at
// the edges of a grid. Otherwise none.
Shifts ShiftsOf(const Var& index, const Var& mask);

// The same for an access to a view, which reads its source at `view_index`. The shifts lead to that
// source, and there may be just one.
Shifts ShiftsThrough(const Var& view_index, const Var& index, const Var& mask);

// For an access to much of an array of `size` elements, and otherwise none: shifts that have a lane
// for each element, and lead from it to every active lane that has its index.
Shifts InverseShiftsOf(const Var& index, const Var& mask, uint32_t size);

// These may answer false without need.
bool IsKnownBelow(const Var& index, const Var& mask, uint32_t size);
bool IsKnownOneToOne(const Var& index, const Var& mask);

}  // namespace tracejit::trace

#endif  // IR_TRACE_STENCIL_H_
