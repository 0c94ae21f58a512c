#include "backends/registry.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/devices.h"

namespace tracejit {

Backend& GetBackend(BackendId id) {
  return id == BackendId::kCuda ? cuda::GetCudaBackend() : cpu::GetCpuBackend();
}

std::string WhyUnavailable(BackendId id) {
  return id == BackendId::kCuda ? cuda::WhyUnavailable() : "";
}

}  // namespace tracejit
