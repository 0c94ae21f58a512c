// Checks and queues the launch of a kernel, alone or as a node of a graph.

#ifndef TESTS_CUDA_DRIVER_LAUNCH_H_
#define TESTS_CUDA_DRIVER_LAUNCH_H_

#include "tests/cuda_driver/driver.h"
#include "tests/cuda_driver/ptx/scheduler.h"

namespace cuda_stand_in {

int ThreadsThatRegistersAllow(const Function& function);
int MaxThreads(const Function& function);

// Throws unless the kernel belongs to the current context.
Kernel& CurrentKernel(Driver& driver, CUfunction handle);

// Copies the arguments, and throws if the launch exceeds a limit.
Launch PrepareLaunch(const Kernel& kernel, Dim3 grid, Dim3 block, unsigned dynamic_shared_bytes,
                     void** arguments, void** extra);
void SubmitLaunch(Driver& driver, Stream& stream, CUfunction handle, Launch launch);

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_LAUNCH_H_
