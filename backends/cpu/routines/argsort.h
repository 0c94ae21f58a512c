// Routine::Kind::kArgsort.

#ifndef BACKENDS_CPU_ROUTINES_ARGSORT_H_
#define BACKENDS_CPU_ROUTINES_ARGSORT_H_

#include "backends/cpu/routines/work.h"

namespace tracejit::cpu::routines {

// Takes linear time for long lines. The two zeros are equal, and so are all NaNs.
void Argsort(const Work& work);

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_ARGSORT_H_
