// A shared target whose terms are sorted by its ranges, and combined in batches without atomics.

#ifndef BACKENDS_CPU_SCATTER_BINNED_TARGET_H_
#define BACKENDS_CPU_SCATTER_BINNED_TARGET_H_

#include <cstddef>
#include <memory>

#include "backends/cpu/scatter/shared_target.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// `use` is a kCombine. Each worker holds back terms in `bins` bins, a power of two and at least 2,
// which together take about `worker_bytes`. Throws ErrorKind::kMemory or std::bad_alloc.
std::unique_ptr<SharedTarget> MakeBinnedTarget(const BufferUse& use, void* elements, int workers,
                                               size_t bins, size_t worker_bytes);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_BINNED_TARGET_H_
