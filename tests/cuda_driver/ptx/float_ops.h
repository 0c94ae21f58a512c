#ifndef TESTS_CUDA_DRIVER_PTX_FLOAT_OPS_H_
#define TESTS_CUDA_DRIVER_PTX_FLOAT_OPS_H_

#include "tests/cuda_driver/ptx/decoder.h"

namespace cuda_stand_in {

// Floating-point arithmetic. Approximate instructions give the correctly rounded result.
Rules FloatRules();

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_FLOAT_OPS_H_
