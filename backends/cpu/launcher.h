// Carries out one launch: its setups, its calls on the pool's threads, and its reductions.

#ifndef BACKENDS_CPU_LAUNCHER_H_
#define BACKENDS_CPU_LAUNCHER_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "backends/backend.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/kernel_profile.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// A way to run a kernel's calls.
struct Engine {
  size_t scratch_bytes = 0;
  // The estimate by which the work is split, and how much longer the loops are than it assumes.
  double lane_ns = 0;
  double loop_factor = 1;
  // Called on several threads at once. It gives false to end the launch unfinished.
  absl::FunctionRef<bool(const KernelCall&)> run;
  // Calls are faster the closer they come to this many lanes: 0, or a power of two. Tasks are that
  // wide as long as every worker still gets several.
  uint32_t group_lanes = 0;
};

// Whether the launch's calls are KernelCall::ordered. They then run on one thread if the kernel has
// a kUpdate buffer.
inline bool IsOrdered(const KernelProfile& profile, const Launch& launch) {
  return launch.deterministic && profile.order_matters;
}

// Returns the number of threads that shared the work, or 0 if the engine gave up. A cheap launch
// stays on this thread, and allocates nothing if its scratch memory is small. Throws
// ErrorKind::kMemory or std::bad_alloc before it writes anything, and ErrorKind::kInterrupt if
// loops were cut short.
int RunLaunch(const Kernel& kernel, const KernelProfile& profile, const Launch& launch,
              const Engine& engine, ThreadPool& pool);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_LAUNCHER_H_
