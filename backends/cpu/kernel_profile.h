// What launching a kernel needs to know about it, gathered once.

#ifndef BACKENDS_CPU_KERNEL_PROFILE_H_
#define BACKENDS_CPU_KERNEL_PROFILE_H_

#include <cstdint>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// What a scatter at an arbitrary index adds to the estimate of a lane.
inline constexpr double kScatterNs = 0.7;

// Estimates for one thread, in nanoseconds, that count a function once for each call and guess at a
// loop's number of iterations. They affect speed only.
struct KernelCost {
  double compiled_lane_ns = 0;
  double interpreted_lane_ns = 0;
  double interpreted_call_ns = 0;  // Whatever the number of lanes.
  // For each buffer slot, a lane's combining scatters and atomics.
  std::vector<double> updates;
};

struct KernelProfile {
  explicit KernelProfile(const Kernel& kernel);

  uint32_t chunk_lanes;
  bool has_loops;
  // The order of lanes can show in the results: it has kUpdate buffers, or kCombine ones of floats.
  bool order_matters = false;

  // Buffer slots, in rising order.
  std::vector<uint32_t> reductions;
  std::vector<uint32_t> targets;  // kCombine and kUpdate.
  std::vector<uint32_t> sums;     // The targets that need a TermSampler.
  uint32_t stored_bytes = 0;      // By a lane's kStores.

  KernelCost cost;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_KERNEL_PROFILE_H_
