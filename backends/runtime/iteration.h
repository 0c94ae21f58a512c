// Runs a kIterate (ir/function/procedure.h).

#ifndef BACKENDS_RUNTIME_ITERATION_H_
#define BACKENDS_RUNTIME_ITERATION_H_

#include <vector>

#include "backends/runtime/executor.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/function/procedure.h"

namespace tracejit::runtime {

// Gives the last value of each state that is `wanted`, in a buffer that has no other holder, and
// computes only what those need. An operand may be overwritten if `operands` is its only holder.
// The launches go through `executor`. Between two iterations it heeds InterruptFlag().
std::vector<Ref<Buffer>> RunIteration(const Iteration& iteration, std::vector<Ref<Buffer>> operands,
                                      const std::vector<bool>& wanted, Executor& executor);

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_ITERATION_H_
