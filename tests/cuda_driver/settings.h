// The CUDA_STAND_IN_* environment variables, which README.md describes. Each is read whenever it is
// needed, so a test may change it between calls. A malformed value throws a Fault.

#ifndef TESTS_CUDA_DRIVER_SETTINGS_H_
#define TESTS_CUDA_DRIVER_SETTINGS_H_

#include <cstdint>
#include <string_view>

#include "tests/cuda_driver/fault.h"

namespace cuda_stand_in {

inline constexpr int kMaxDevices = 16;

int DeviceCount();
int ComputeCapability();  // 86 for 8.6.
int DriverVersion();      // 12040 for CUDA 12.4.
int NewestPtxVersion();   // What that driver accepts: 84 for PTX 8.4.
int Multiprocessors();
int ComputeMode();
uint64_t DeviceMemoryBytes();
bool HasMemoryPools();
bool HasPeerAccess();
bool RunsInAscendingOrder();
bool SkipsKernels();
uint64_t LoopLimit();

// The result that this call of `function` is to fail with, or success. Not thread-safe.
CUresult InjectedFailure(std::string_view function);

// Writes a module to the dump folder, if there is one, under a name made from its hash.
void DumpPtx(std::string_view text);

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_SETTINGS_H_
