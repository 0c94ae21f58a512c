// Runs kernels in every way that the CPU backend has, and compares the results.

#ifndef BACKENDS_CPU_TESTING_HARNESS_H_
#define BACKENDS_CPU_TESTING_HARNESS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/testing/reference.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/kernel.h"

namespace tracejit::cpu {

// Zeros, extremes, the neighbours of powers of two, and for floats what is hard to round or cast.
std::vector<Bits> EdgeValues(Type type);
// A mix of those and of ordinary values.
std::vector<Bits> RandomValues(Type type, size_t count, std::mt19937_64& random);
// Float32 values in [0, 1).
std::vector<Bits> UnitFloats(size_t count);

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

// Fails the test unless the bits are the same, NaN payloads aside.
void ExpectSame(const Kernel& kernel, const LaunchData& actual, const LaunchData& expected);

// Expects the results of RunReference() from both tiers, on each instruction set.
void ExpectAllMatchReference(const std::shared_ptr<const Kernel>& kernel,
                             const std::vector<LaunchData>& launches, bool deterministic = false);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_TESTING_HARNESS_H_
