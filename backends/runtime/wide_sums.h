// Runs a kernel's scatter-adds in a wider type than that of their targets.
//
// The terms of a launch go to a temporary array, which a second kernel then adds to the target.
// This serves Float16 on every backend, and Float32 on a GPU if many terms may meet. The CPU sums
// Float32 in blocks instead (backends/cpu/blocked_sum.h).

#ifndef BACKENDS_RUNTIME_WIDE_SUMS_H_
#define BACKENDS_RUNTIME_WIDE_SUMS_H_

#include <memory>

#include "backends/backend.h"
#include "ir/kernel/kernel.h"

namespace tracejit::runtime {

// Like Backend::Load. The result takes the same launches.
std::shared_ptr<Executable> LoadWithWideSums(Backend& backend,
                                             const std::shared_ptr<const Kernel>& kernel);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_WIDE_SUMS_H_
