// What a kernel computes, written as plainly as possible: one lane after the other, by
// ir/base/scalar.h.

#ifndef BACKENDS_CPU_TESTING_REFERENCE_H_
#define BACKENDS_CPU_TESTING_REFERENCE_H_

#include <cstdint>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// A launch's inputs, and after it its results.
struct LaunchData {
  uint32_t width = 0;
  // One for each slot. Those that a kernel stores or reduces to are given their size by the run.
  std::vector<std::vector<Bits>> buffers;
  std::vector<Bits> arguments;
  std::vector<uint64_t> faults;
};

// Sizes the outputs, and resets the faults.
void PrepareOutputs(const Kernel& kernel, LaunchData& data);

LaunchData RunReference(const Kernel& kernel, LaunchData data);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_TESTING_REFERENCE_H_
