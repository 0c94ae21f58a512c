// Loops that combine terms into the elements of a target, for each op and type. A term is an index
// and a value, and earlier terms go first.

#ifndef BACKENDS_CPU_SCATTER_TERM_LOOPS_H_
#define BACKENDS_CPU_SCATTER_TERM_LOOPS_H_

#include <cstddef>
#include <cstdint>

#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

struct TermLoops {
  void (*combine)(void* elements, const uint32_t* indices, const void* values, size_t count);
  // For the lanes that have a bit in `mask`.
  void (*combine_atomically)(void* elements, const uint32_t* indices, const void* values,
                             uint32_t mask);
};

// `op` is not kNone, and accepts the type.
const TermLoops& TermLoopsFor(ReduceOp op, Type type);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SCATTER_TERM_LOOPS_H_
