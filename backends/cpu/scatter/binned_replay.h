// Adds the terms of several logs to a target on many threads, with the bits that one would give.

#ifndef BACKENDS_CPU_SCATTER_BINNED_REPLAY_H_
#define BACKENDS_CPU_SCATTER_BINNED_REPLAY_H_

#include <cstddef>
#include <memory>

#include "absl/types/span.h"
#include "backends/cpu/blocked_sum.h"
#include "backends/cpu/scatter/term_log.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

class BinnedReplay {
 public:
  struct Limits {
    int workers;
    size_t bins;  // As for BinOf.
    size_t logs;
    size_t log_terms;
    size_t log_vectors;
  };

  // For a target of Float32 or Float64. Throws ErrorKind::kMemory or std::bad_alloc.
  static std::unique_ptr<BinnedReplay> Make(Type type, void* elements, const Limits& limits);

  virtual ~BinnedReplay() = default;

  // Leaves the elements and `sum` as a TermCombiner would, given the logs in turn. Never throws.
  virtual void Run(absl::Span<const TermLog> logs, BlockedSum& sum, ThreadPool& pool) = 0;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_BINNED_REPLAY_H_
