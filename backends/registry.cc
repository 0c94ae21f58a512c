#include "backends/registry.h"

#include "backends/cpu/cpu_backend.h"
#include "ir/error.h"

namespace tracejit {

Backend& GetBackend(BackendId id) {
  if (id != BackendId::kCuda) return cpu::GetCpuBackend();
  Fail(ErrorKind::kRuntime, "tracejit: the cuda backend is not available: ", WhyUnavailable(id),
       ". Use tracejit.llvm or tracejit.auto.");
}

std::string WhyUnavailable(BackendId id) {
  return id == BackendId::kCuda ? "this build has no CUDA support" : "";
}

}  // namespace tracejit
