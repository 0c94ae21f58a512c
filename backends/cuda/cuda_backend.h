// The backend for NVIDIA's GPUs. It follows backends/async.h, and uses the device that
// backends/cuda/devices.h selects.

#ifndef BACKENDS_CUDA_CUDA_BACKEND_H_
#define BACKENDS_CUDA_CUDA_BACKEND_H_

#include "backends/backend.h"

namespace tracejit::cuda {

// Throws if no device can be used. A context is created when memory or a launch first needs it.
Backend& GetCudaBackend();

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CUDA_BACKEND_H_
