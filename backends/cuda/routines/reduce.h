// Reductions along an axis.

#ifndef BACKENDS_CUDA_ROUTINES_REDUCE_H_
#define BACKENDS_CUDA_ROUTINES_REDUCE_H_

#include <cstdint>

#include "backends/cuda/routines/device_state.h"
#include "ir/base/op.h"

namespace tracejit::cuda {

// Writes (outer, inner) elements, which is not zero, in an order that depends on the shape alone.
void Reduce(DeviceState& state, ReduceOp op, Lines input, uint64_t output, Type output_type);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_ROUTINES_REDUCE_H_
