// Runs kernels on the CUDA backend, and defines cpu::ExpectAllMatchReference() to do so.

#ifndef BACKENDS_CUDA_TESTING_HARNESS_H_
#define BACKENDS_CUDA_TESTING_HARNESS_H_

#include <cstddef>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/testing/comparison.h"

namespace tracejit::cuda {

Ref<Buffer> Own(Type type, const std::vector<Bits>& elements);
// It has no padding, and starts `offset` elements into its allocation.
Ref<Buffer> Borrowed(Type type, const std::vector<Bits>& elements, size_t offset = 0);
std::vector<Bits> Read(Type type, const Buffer& buffer);

struct RunOptions {
  bool deterministic = false;
  size_t offset = 0;  // Of the buffers that are only read, which are borrowed.
};

cpu::LaunchData RunKernel(Executable& executable, const Kernel& kernel, cpu::LaunchData data,
                          RunOptions options = {});

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_TESTING_HARNESS_H_
