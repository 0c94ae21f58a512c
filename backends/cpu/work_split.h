// How a launch is shared among threads. The choices affect speed only, and depend on nothing but
// the arguments, so they can be tested for any number of cores.

#ifndef BACKENDS_CPU_WORK_SPLIT_H_
#define BACKENDS_CPU_WORK_SPLIT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

struct TargetLoad {
  BufferUse use;  // A kCombine or a kUpdate.
  size_t bytes = 0;
  double lane_updates = 0;  // An estimate of a lane's combining scatters and atomics.
};

struct LaunchLoad {
  uint32_t width = 0;
  uint32_t chunk_lanes = 0;
  uint32_t group_lanes = 0;  // As in Engine.
  double lane_ns = 0;        // An estimate for one thread.
  bool has_loops = false;    // The estimates may then be far off, and lanes may differ.
  bool ordered = false;      // As in KernelCall.
  absl::Span<const TargetLoad> targets;
};

// How several workers write one target.
enum class Sharing : uint8_t {
  kCopies,      // All but one write private copies, which are combined at the end.
  kBins,        // backends/cpu/scatter/binned_target.h
  kAtomics,     // backends/cpu/scatter/atomic_target.h
  kLogs,        // backends/cpu/scatter/ordered_target.h
  kBinnedLogs,  // The same, with bins.
};

struct WorkSplit {
  bool has(Sharing kind) const { return std::ranges::count(sharing, kind) != 0; }

  int workers = 1;
  size_t task_chunks = 1;  // A power of two.
  // For each target. It is empty for one worker, who writes the targets directly.
  absl::InlinedVector<Sharing, 16> sharing;

  // The arguments for each target with bins, and for each with logs.
  size_t bins = 0;
  size_t worker_bin_bytes = 0;
  size_t logs = 0;
  size_t log_bytes = 0;
};

WorkSplit SplitWork(const LaunchLoad& load, int threads);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_WORK_SPLIT_H_
