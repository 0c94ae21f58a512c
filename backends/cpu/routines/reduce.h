// Routine::Kind::kReduce.

#ifndef BACKENDS_CPU_ROUTINES_REDUCE_H_
#define BACKENDS_CPU_ROUTINES_REDUCE_H_

#include "backends/cpu/routines/work.h"

namespace tracejit::cpu::routines {

// Combines in a tree that depends on the shape alone, with chains of at most 128 elements.
void Reduce(const Work& work);

}  // namespace tracejit::cpu::routines

#endif  // BACKENDS_CPU_ROUTINES_REDUCE_H_
