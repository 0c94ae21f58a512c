// Routine::Kind::kMatmul.

#ifndef BACKENDS_CPU_ROUTINES_MATMUL_H_
#define BACKENDS_CPU_ROUTINES_MATMUL_H_

#include "absl/types/span.h"
#include "backends/cpu/routines/work.h"

namespace tracejit::cpu::routines {

// Sums in an order that depends on the shape and the instruction set alone. Integers wrap.
// The works differ only in their arrays, and share the threads' one start.
void Matmul(absl::Span<const Work> works);

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_MATMUL_H_
