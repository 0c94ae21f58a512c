// Products of a shared matrix with vectors that have a single element other than zero.
//
// The directions of a Jacobian are such vectors, and stay so under elementwise factors. For each of
// them the product is one scaled row, which takes the first dense product out of a Jacobian.

#ifndef IR_TRANSFORM_ONE_HOT_H_
#define IR_TRANSFORM_ONE_HOT_H_

#include <cstddef>

#include "ir/base/routine.h"
#include "ir/registry/var.h"
#include "ir/transform/batch_layout.h"
#include "ir/transform/member_graph.h"

namespace tracejit::transform {

// The UInt32 of width 1 such that `vector` is zero in all other lanes, if its formula shows one and
// Flag::kFastMath lets a zero suppress what is not finite. Otherwise empty.
Var HotLaneOf(const MemberGraph& graph, const Var& vector);

// The stacked result of a kMatmul of one matrix with one vector, which is its operand `position`.
// `vectors` and their `hot_lanes` are stacked.
Var ScaledRows(const BatchLayout& layout, const Routine& product, size_t position,
               const Var& vectors, const Var& hot_lanes, const Var& matrix);

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_ONE_HOT_H_
