// The table in which blocks or threads leave their totals of a kernel's reductions, and the entry
// point that combines them.

#ifndef BACKENDS_CUDA_CODEGEN_TOTALS_H_
#define BACKENDS_CUDA_CODEGEN_TOTALS_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "backends/cuda/codegen/gpu.h"
#include "backends/cuda/codegen/layout.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cuda {

// A total in the table of LaunchLayout::kTotals.
Memory Total(Gpu& gpu, Type type, Reg totals, Reg columns, Reg reduction, Reg column);

// Visits the runs of LaunchLayout::reductions that have one type and op, and so can share code.
void ForEachRun(const Kernel& kernel, const LaunchLayout& layout,
                absl::FunctionRef<void(BufferUse use, size_t begin, size_t end)> visit);

// The body of kFinishEntry.
void EmitFinish(Gpu& gpu, const Kernel& kernel, const LaunchLayout& layout);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CODEGEN_TOTALS_H_
