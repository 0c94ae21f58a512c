// Rewrites a kernel so that it logs the terms of some scatters instead of applying them.
//
// A log has three buffers. `keys` and `values` get each term's index and value. `cursors`, of
// UInt64, holds the log's capacity and then a position for each lane. A lane writes a term at its
// position if that is below the capacity, and advances in any case. So a capacity of zero counts
// the terms, and positions that start below zero, wrapped around, choose a later part of them.

#ifndef IR_KERNEL_SCATTER_LOG_H_
#define IR_KERNEL_SCATTER_LOG_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/op.h"
#include "ir/kernel/kernel.h"

namespace tracejit {

struct LoggingKernel {
  struct Log {
    uint32_t values = 0;  // The slot that the target had.
    uint32_t keys = 0;
    uint32_t cursors = 0;
    ReduceOp op = ReduceOp::kNone;
    // The most terms of a lane, unless loops or functions make them.
    std::optional<uint32_t> terms;
  };

  std::vector<Log> logs;
  Kernel whole;
  // It takes the same launches, but writes only the logs and has no sites, so it can run any number
  // of times. There is none if the kernel reads what it writes.
  std::optional<Kernel> quiet;
};

// Logs `slots`, and any that share a function's slot with one of them. Empty if one of those is
// also read, or is written in more than one way.
std::optional<LoggingKernel> LogScatters(const Kernel& kernel, absl::Span<const uint32_t> slots);

}  // namespace tracejit

#endif  // IR_KERNEL_SCATTER_LOG_H_
