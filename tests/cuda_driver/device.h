// The limits of the simulated device.

#ifndef TESTS_CUDA_DRIVER_DEVICE_H_
#define TESTS_CUDA_DRIVER_DEVICE_H_

#include "tests/cuda_driver/ptx/program.h"
#include "tests/cuda_driver/settings.h"

namespace cuda_stand_in {

inline constexpr int kMaxThreadsPerBlock = 1024;
inline constexpr Dim3 kMaxBlockSize = {1024, 1024, 64};
inline constexpr Dim3 kMaxGridSize = {0x7fffffff, 65535, 65535};
inline constexpr int kRegistersPerMultiprocessor = 65536;
inline constexpr int kDefaultSharedBytes = 48 << 10;

// These hold on every device from sm_70 on; most have more.
inline constexpr int kMaxSharedBytes = 64 << 10;
inline constexpr int kMaxBlocksPerMultiprocessor = 16;

inline int MaxThreadsPerMultiprocessor() {
  const int capability = ComputeCapability();
  return capability == 75 ? 1024 : capability % 10 >= 6 || capability >= 120 ? 1536 : 2048;
}

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_DEVICE_H_
