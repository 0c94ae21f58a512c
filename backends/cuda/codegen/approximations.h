// The ops with the mode kApproximate, made of the hardware's special functions. docs/accuracy.md
// has their error.

#ifndef BACKENDS_CUDA_CODEGEN_APPROXIMATIONS_H_
#define BACKENDS_CUDA_CODEGEN_APPROXIMATIONS_H_

#include "backends/cuda/codegen/gpu.h"
#include "ir/base/op.h"

namespace tracejit::cuda {

// An op of one operand ignores `y`.
Reg Approximate(Op op, Reg x, Reg y);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CODEGEN_APPROXIMATIONS_H_
