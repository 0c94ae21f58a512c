#ifndef TESTS_CUDA_DRIVER_PTX_INTEGER_OPS_H_
#define TESTS_CUDA_DRIVER_PTX_INTEGER_OPS_H_

#include "tests/cuda_driver/ptx/decoder.h"

namespace cuda_stand_in {

// Integer arithmetic, logic, shifts and bit fields.
Rules IntegerRules();

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_INTEGER_OPS_H_
