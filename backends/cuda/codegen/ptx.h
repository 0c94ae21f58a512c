// Turns GPU code into the PTX text that a driver compiles. It needs no driver itself.

#ifndef BACKENDS_CUDA_CODEGEN_PTX_H_
#define BACKENDS_CUDA_CODEGEN_PTX_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "backends/cuda/codegen/gpu.h"

namespace tracejit::cuda {

inline constexpr int kOldestSm = 70;

// The newest that both a device of compute capability `sm` and a driver such as 12040 accept.
Architecture ChooseArchitecture(int sm, int driver_version);

using Emit = absl::FunctionRef<void(Gpu&)>;

std::string EmitPtx(Architecture architecture, Emit emit);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CODEGEN_PTX_H_
