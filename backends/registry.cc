#include "backends/registry.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/devices.h"

namespace tracejit {

Backend& GetBackend(BackendId id) {
  return id == BackendId::kCuda ? cuda::GetCudaBackend() : cpu::GetCpuBackend();
}

bool HasStarted(BackendId id) {
  return id != BackendId::kCuda || cuda::StartedDeviceState() != nullptr;
}

std::string WhyUnavailable(BackendId id) {
  return id == BackendId::kCuda ? cuda::WhyUnavailable() : "";
}

std::string Describe(BackendId id) {
  if (std::string problem = WhyUnavailable(id); !problem.empty()) return problem;
  return id == BackendId::kCuda ? cuda::DescribeDevice() : cpu::DescribeHost();
}

}  // namespace tracejit
