#ifndef TESTS_CUDA_DRIVER_PTX_WARP_OPS_H_
#define TESTS_CUDA_DRIVER_PTX_WARP_OPS_H_

#include "tests/cuda_driver/ptx/decoder.h"

namespace cuda_stand_in {

// Shuffles, votes, matches, warp reductions and barriers.
Rules WarpRules();

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_WARP_OPS_H_
