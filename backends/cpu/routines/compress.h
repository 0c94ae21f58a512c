// Routine::Kind::kCompress.

#ifndef BACKENDS_CPU_ROUTINES_COMPRESS_H_
#define BACKENDS_CPU_ROUTINES_COMPRESS_H_

#include "backends/cpu/routines/work.h"

namespace tracejit::cpu::routines {

// Any byte but zero counts as true.
void Compress(const Work& work);

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_COMPRESS_H_
