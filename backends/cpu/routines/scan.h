// Routine::Kind::kScan.

#ifndef BACKENDS_CPU_ROUTINES_SCAN_H_
#define BACKENDS_CPU_ROUTINES_SCAN_H_

#include "backends/cpu/routines/work.h"

namespace tracejit::cpu::routines {

// Combines in an order that depends on the shape alone. Float32 accumulates in Float64.
void Scan(const Work& work);

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_SCAN_H_
