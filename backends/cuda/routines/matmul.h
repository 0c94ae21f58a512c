// Matrix products.

#ifndef BACKENDS_CUDA_ROUTINES_MATMUL_H_
#define BACKENDS_CUDA_ROUTINES_MATMUL_H_

#include <cstdint>

#include "backends/cuda/routines/device_state.h"
#include "ir/base/routine.h"

namespace tracejit::cuda {

// The output is not empty. Products of floats go to cuBLAS if it can be found, unless their
// matrices are small.
void Matmul(DeviceState& state, const Routine& routine, uint64_t a, uint64_t b, uint64_t output);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_ROUTINES_MATMUL_H_
