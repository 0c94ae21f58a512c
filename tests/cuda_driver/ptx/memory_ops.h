#ifndef TESTS_CUDA_DRIVER_PTX_MEMORY_OPS_H_
#define TESTS_CUDA_DRIVER_PTX_MEMORY_OPS_H_

#include "tests/cuda_driver/ptx/decoder.h"

namespace cuda_stand_in {

// Loads, stores, atomics, fences and conversions of addresses.
Rules MemoryRules();

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_MEMORY_OPS_H_
