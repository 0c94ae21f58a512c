#ifndef TESTS_CUDA_DRIVER_PTX_MOVE_OPS_H_
#define TESTS_CUDA_DRIVER_PTX_MOVE_OPS_H_

#include "tests/cuda_driver/ptx/decoder.h"

namespace cuda_stand_in {

// Moves, conversions, comparisons and selection.
Rules MoveRules();

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_MOVE_OPS_H_
