// The CPU's code for the whole-array operations of ir/base/routine.h.

#ifndef BACKENDS_CPU_ROUTINES_ROUTINES_H_
#define BACKENDS_CPU_ROUTINES_ROUTINES_H_

#include "absl/types/span.h"
#include "backends/backend.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/base/buffer.h"
#include "ir/base/routine.h"

namespace tracejit::cpu {

// Runs `routine` to its end, on the threads of `pool` if it is large. Inputs may be borrowed, and
// `output` is none of them. Any extent may be zero. Throws ErrorKind::kMemory if there is no
// working memory, and an internal error if the types or the sizes do not fit the routine.
void RunRoutine(const Routine& routine, absl::Span<const Buffer* const> inputs, Buffer& output,
                ThreadPool& pool, InstructionSet instructions = HostInstructionSet());
// The same for Backend::RunProducts, with the bits that one by one would give.
void RunProducts(const Routine& routine, absl::Span<const ProductCall> calls, ThreadPool& pool,
                 InstructionSet instructions = HostInstructionSet());

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_ROUTINES_ROUTINES_H_
