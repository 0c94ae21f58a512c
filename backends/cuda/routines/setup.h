// Fills and copies that give buffers their first contents.

#ifndef BACKENDS_CUDA_ROUTINES_SETUP_H_
#define BACKENDS_CUDA_ROUTINES_SETUP_H_

#include "absl/types/span.h"
#include "backends/backend.h"
#include "backends/cuda/routines/device_state.h"

namespace tracejit::cuda {

// Runs any number of them in a few launches. Targets are the library's own buffers.
void RunSetups(DeviceState& state, absl::Span<const BufferSetup> setups);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_ROUTINES_SETUP_H_
