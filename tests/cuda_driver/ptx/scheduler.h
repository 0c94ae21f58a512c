#ifndef TESTS_CUDA_DRIVER_PTX_SCHEDULER_H_
#define TESTS_CUDA_DRIVER_PTX_SCHEDULER_H_

#include <cstdint>
#include <vector>

#include "tests/cuda_driver/ptx/kernel_memory.h"
#include "tests/cuda_driver/ptx/program.h"

namespace cuda_stand_in {

struct Launch {
  Dim3 grid_size{};
  Dim3 block_size{};
  uint64_t dynamic_shared_bytes = 0;
  std::vector<uint8_t> arguments;  // Back to back, without padding.
  // Hardware promises no order of blocks or warps, and code that expects one expects ascending.
  bool descending = true;
  uint64_t loop_limit = 0;  // How many backward branches the warps of one block may take.
};

// Runs a kernel on the calling thread, one block at a time. The threads of a block are scheduled
// independently, as from sm_70 on, so they may wait for each other in any way that makes progress.
// Throws a Fault that names the line for a bad access, a trap, a deadlock or a bad member mask.
void RunKernel(const Program& program, const Function& kernel, const Launch& launch,
               FindGlobal find_global);

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_SCHEDULER_H_
