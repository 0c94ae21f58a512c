// Routine::Kind::kMatmul.

#ifndef BACKENDS_CPU_ROUTINES_MATMUL_H_
#define BACKENDS_CPU_ROUTINES_MATMUL_H_

#include "backends/cpu/routines/work.h"

namespace tracejit::cpu::routines {

// Sums in an order that depends on the shape and the instruction set alone. Integers wrap.
void Matmul(const Work& work);

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_MATMUL_H_
