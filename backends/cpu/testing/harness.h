// Runs kernels in every way that the CPU backend has, and compares the results.

#ifndef BACKENDS_CPU_TESTING_HARNESS_H_
#define BACKENDS_CPU_TESTING_HARNESS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/testing/comparison.h"
#include "backends/cpu/testing/reference.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// Those that this processor can run.
std::vector<InstructionSet> InstructionSets();
// It has three threads, whatever the machine.
ThreadPool& TestPool();

struct RunOptions {
  Tier tier = Tier::kCompiled;
  bool deterministic = false;
  const std::atomic<uint8_t>* interrupt = nullptr;
  LaunchReport* report = nullptr;
};

// Buffers that are only read are borrowed, and end just before a page that cannot be touched.
LaunchData RunKernel(Executable& executable, const Kernel& kernel, LaunchData data,
                     const RunOptions& options = {});

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_TESTING_HARNESS_H_
