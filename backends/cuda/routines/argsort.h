// Stable sorting along an axis.

#ifndef BACKENDS_CUDA_ROUTINES_ARGSORT_H_
#define BACKENDS_CUDA_ROUTINES_ARGSORT_H_

#include <cstdint>

#include "backends/cuda/routines/device_state.h"

namespace tracejit::cuda {

// As Routine::Kind::kArgsort. The input is not empty.
void Argsort(DeviceState& state, Lines input, bool reverse, uint64_t output);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_ROUTINES_ARGSORT_H_
