// A shared target that ends with the bits that one thread would give it, running the tasks in turn.

#ifndef BACKENDS_CPU_SCATTER_ORDERED_TARGET_H_
#define BACKENDS_CPU_SCATTER_ORDERED_TARGET_H_

#include <cstddef>
#include <memory>

#include "backends/cpu/scatter/shared_target.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// `use` is a kCombine. Tasks are numbered from 0, and must be handed out in that order to workers
// that see each through to CatchUp(), since later ones may wait for it. The terms of up to `logs`
// tasks are held back, in about `log_bytes` each.
//
// A sum that a TermSampler watches may have `bins`, as for BinOf, and then takes up to three times
// the memory. Its tasks must run in rounds of at most `logs`, each with an EndRound().
//
// Throws ErrorKind::kMemory or std::bad_alloc.
std::unique_ptr<SharedTarget> MakeOrderedTarget(const BufferUse& use, void* elements, int workers,
                                                size_t logs, size_t log_bytes, size_t bins = 0);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_ORDERED_TARGET_H_
