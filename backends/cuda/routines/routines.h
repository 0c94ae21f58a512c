// The GPU's code for the whole-array operations of ir/base/routine.h.

#ifndef BACKENDS_CUDA_ROUTINES_ROUTINES_H_
#define BACKENDS_CUDA_ROUTINES_ROUTINES_H_

#include "absl/types/span.h"
#include "backends/cuda/routines/device_state.h"
#include "ir/base/buffer.h"
#include "ir/base/routine.h"

namespace tracejit::cuda {

// Launches `routine` without waiting. Inputs may be borrowed, and any extent may be zero.
void RunRoutine(DeviceState& state, const Routine& routine, absl::Span<const Buffer* const> inputs,
                Buffer& output);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_ROUTINES_ROUTINES_H_
