// The routines for which Routine::is_linalg() holds. Float32 is computed in Float64.

#ifndef BACKENDS_CPU_ROUTINES_LINALG_H_
#define BACKENDS_CPU_ROUTINES_LINALG_H_

#include "backends/cpu/routines/work.h"

namespace tracejit::cpu::routines {

// Each matrix is the work of one thread. One that has no result gets NaN in all its elements.
void Linalg(const Work& work);

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_LINALG_H_
