#ifndef TESTS_CUDA_DRIVER_PTX_LINK_H_
#define TESTS_CUDA_DRIVER_PTX_LINK_H_

#include "tests/cuda_driver/ptx/program.h"

namespace cuda_stand_in {

// Extends what each function uses with what its callees use, and checks calls against their callees
// and kernels against the limits on parameters and shared memory. Throws a Fault with
// CUDA_ERROR_INVALID_PTX.
void Link(Program& program);

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_LINK_H_
