#include "tests/cuda_driver/launch.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "tests/cuda_driver/device.h"
#include "tests/cuda_driver/settings.h"

namespace cuda_stand_in {
namespace {

// Only an assembler knows. This guess grows with the kernel, so that large kernels get small
// blocks as they do on hardware, and it respects launch bounds as the assembler does.
int RegistersPerThread(const Function& function) {
  uint64_t registers = std::clamp<uint64_t>(function.row_count / 8, 32, 256);
  const uint64_t bound = (function.max_threads + 127) / 128 * 128;
  if (bound != 0) registers = std::min(registers, kRegistersPerMultiprocessor / bound);
  return static_cast<int>(std::max<uint64_t>(registers / 8 * 8, 8));
}

void CheckLimits(const Kernel& kernel, const Launch& launch) {
  const Function& function = *kernel.function;
  for (int axis = 0; axis < 3; ++axis) {
    Require(launch.grid_size[axis] - 1 < kMaxGridSize[axis], "the grid is empty or too large");
    Require(launch.block_size[axis] - 1 < kMaxBlockSize[axis], "the block is empty or too large");
  }
  const uint64_t threads = Volume(launch.block_size);
  Require(threads <= kMaxThreadsPerBlock, "the block has too many threads");
  Require(function.max_threads == 0 || threads <= function.max_threads,
          "the block exceeds .maxntid");
  Require(function.required_block[0] == 0 || launch.block_size == function.required_block,
          "the block differs from .reqntid");
  Require(std::cmp_less_equal(launch.dynamic_shared_bytes, kernel.max_dynamic_shared_bytes),
          "too much dynamic shared memory");
  if (std::cmp_greater(threads, MaxThreads(function))) {
    Fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, function.name, " has registers for only ",
         MaxThreads(function), " threads");
  }
}

std::span<const uint8_t> PackedArguments(void** extra) {
  const uint8_t* buffer = nullptr;
  size_t size = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const uint8_t*>(extra[1]);
    } else {
      Require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE, "unknown entry in `extra`");
      size = Deref(static_cast<const size_t*>(extra[1]));
    }
  }
  return {buffer, buffer == nullptr ? 0 : size};
}

std::vector<uint8_t> CopyArguments(const Kernel& kernel, void** pointers, void** extra) {
  Require(pointers == nullptr || extra == nullptr, "arguments are given in both ways");
  const std::span<const uint8_t> packed = PackedArguments(extra);
  std::vector<uint8_t> arguments;
  size_t offset = 0;
  for (const uint32_t index : kernel.function->parameters) {
    const Variable& parameter = kernel.program->variables[index];
    offset += -offset % parameter.alignment;
    Require(pointers != nullptr || offset + parameter.size <= packed.size(), "too few arguments");
    const uint8_t* bytes =
        pointers == nullptr ? &packed[offset] : &Deref(static_cast<const uint8_t*>(*pointers++));
    arguments.insert(arguments.end(), bytes, bytes + parameter.size);
    offset += parameter.size;
  }
  if (packed.size() > offset) Fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too many arguments");
  return arguments;
}

}  // namespace

int ThreadsThatRegistersAllow(const Function& function) {
  return kRegistersPerMultiprocessor / RegistersPerThread(function) / 128 * 128;
}

int MaxThreads(const Function& function) {
  const int limit = std::min(kMaxThreadsPerBlock, ThreadsThatRegistersAllow(function));
  return function.max_threads == 0 ? limit : std::min<uint64_t>(limit, function.max_threads);
}

Kernel& CurrentKernel(Driver& driver, CUfunction handle) {
  const Context& context = driver.CurrentContext();
  Kernel& kernel = driver.kernels.Get(handle);
  if (kernel.context != &context) {
    Fail(CUDA_ERROR_INVALID_HANDLE, "the kernel belongs to another context");
  }
  return kernel;
}

Launch PrepareLaunch(const Kernel& kernel, Dim3 grid, Dim3 block, unsigned dynamic_shared_bytes,
                     void** arguments, void** extra) {
  Launch launch{grid,
                block,
                dynamic_shared_bytes,
                CopyArguments(kernel, arguments, extra),
                !RunsInAscendingOrder(),
                LoopLimit()};
  CheckLimits(kernel, launch);
  return launch;
}

void SubmitLaunch(Driver& driver, Stream& stream, CUfunction handle, Launch launch) {
  if (SkipsKernels()) return;
  stream.Submit([&driver, handle, launch = std::move(launch), time = driver.time] {
    const Kernel* loaded = driver.kernels.Find(handle);
    if (loaded == nullptr) Fail(CUDA_ERROR_INVALID_PC, "a kernel was unloaded before it ran");
    RunKernel(*loaded->program, *loaded->function, launch, [&](uint64_t address, uint64_t size) {
      return driver.memory.Find(address, size, loaded->context->device, time);
    });
  });
}

}  // namespace cuda_stand_in
