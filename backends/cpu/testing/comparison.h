// Inputs for kernels, and comparisons of their results, for the tests of every backend.

#ifndef BACKENDS_CPU_TESTING_COMPARISON_H_
#define BACKENDS_CPU_TESTING_COMPARISON_H_

#include <cstddef>
#include <memory>
#include <random>
#include <vector>

#include "backends/cpu/testing/reference.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// Zeros, extremes, the neighbours of powers of two, and for floats what is hard to round or cast.
std::vector<Bits> EdgeValues(Type type);
// A mix of those and of ordinary values.
std::vector<Bits> RandomValues(Type type, size_t count, std::mt19937_64& random);
// Float32 values in [0, 1).
std::vector<Bits> UnitFloats(size_t count);

inline constexpr uint32_t kTableSize = 200;
// UInt32 indices into kTableSize elements, and masks, in runs that are consecutive, equal or
// random, and wholly or partly active.
LaunchData IndexedLanes(uint32_t width, std::mt19937_64& random);

inline constexpr ReduceOp kCombiningOps[] = {ReduceOp::kAdd, ReduceOp::kMul, ReduceOp::kMin,
                                             ReduceOp::kMax, ReduceOp::kAnd, ReduceOp::kOr};

// Fails the test unless the bits are the same, NaN payloads aside.
void ExpectSame(const Kernel& kernel, const LaunchData& actual, const LaunchData& expected);

// Expects the results of RunReference() from every way that a backend has of running the kernel.
// Each backend's harness defines it, so a test covers the one that it is linked with.
void ExpectAllMatchReference(const std::shared_ptr<const Kernel>& kernel,
                             const std::vector<LaunchData>& launches, bool deterministic = false);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_TESTING_COMPARISON_H_
