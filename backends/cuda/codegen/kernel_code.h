// The GPU's code for a kernel.

#ifndef BACKENDS_CUDA_CODEGEN_KERNEL_CODE_H_
#define BACKENDS_CUDA_CODEGEN_KERNEL_CODE_H_

#include "backends/cuda/codegen/gpu.h"
#include "backends/cuda/codegen/layout.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cuda {

// Defines kMainEntry, and kFinishEntry if the kernel reduces and is not serial. The code is right
// for the grids of PlanGrid, and only lanes below the width run. A scalar kernel must be serial.
void EmitKernel(Gpu& gpu, const Kernel& kernel, const LaunchLayout& layout, Variant variant);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CODEGEN_KERNEL_CODE_H_
