// Runs a deterministic launch on all threads of a device, with the results of one lane after
// another.
//
// The problem: a GPU's atomics come in any order, and a single thread is thousands of times slower.
//
// The method: scatters that are proved free of conflicts run as they are (ir/kernel/conflicts.h).
// The others log their terms, lane by lane, and a stable sort by index brings those of an element
// together, for one thread to apply (ir/kernel/log_replay.h). If loops or functions make the terms,
// a first pass counts them, and the host waits for that. Many terms take several rounds, each of
// which runs the kernel again and logs the next part. Sums in fixed point would need no sort, but
// would not round as the CPU's do, nor serve products and overwrites.
//
// A kernel that reads a target with conflicts, as scatter_inc does, is left to the backend.

#ifndef BACKENDS_RUNTIME_ORDERED_SCATTERS_H_
#define BACKENDS_RUNTIME_ORDERED_SCATTERS_H_

#include <cstdint>
#include <memory>

#include "backends/backend.h"
#include "ir/kernel/kernel.h"

namespace tracejit::runtime {

// With the sort's copies, a log of Float64 then takes about a GiB.
inline constexpr uint32_t kTermsInRound = 1 << 25;

// Like Backend::Load. The result takes the same launches. The host has methods of its own.
std::shared_ptr<Executable> LoadInOrder(Backend& backend, std::shared_ptr<const Kernel> kernel,
                                        uint32_t terms_in_round = kTermsInRound);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_ORDERED_SCATTERS_H_
