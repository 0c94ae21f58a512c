// A shared target that takes each term at once, by an atomic operation.

#ifndef BACKENDS_CPU_SCATTER_ATOMIC_TARGET_H_
#define BACKENDS_CPU_SCATTER_ATOMIC_TARGET_H_

#include <memory>

#include "backends/cpu/scatter/shared_target.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// `use` is a kCombine or a kUpdate. Throws std::bad_alloc.
std::unique_ptr<SharedTarget> MakeAtomicTarget(const BufferUse& use, void* elements, int workers);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_ATOMIC_TARGET_H_
