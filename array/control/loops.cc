#include "array/control/loops.h"

#include <utility>

#include "array/control/evaluated_loop.h"
#include "array/control/symbolic_loop.h"
#include "ir/trace/builder.h"

namespace tracejit::array {

Arrays WhileLoop(Arrays state, const LoopCondition& condition, const LoopBody& body,
                 const WhileOptions& options) {
  const Condition entry(kWhileLoop, options.entry ? *options.entry : *condition(state));
  LoopCalls calls(state, condition, body, options);
  if (!IsSymbolic(options.mode, ControlFlag::kSymbolicLoops)) {
    return EvaluateLoop(
        calls, entry,
        {.compress = options.compress.value_or(HasControlFlag(ControlFlag::kCompressLoops))});
  }
  RecordedLoop recorded = RecordLoop(calls, entry, options.captured);
  if (recorded.state) return *std::move(recorded.state);
  calls.Restart();
  // Effects run once for each lane of the recorded loop, which its condition may not have.
  return EvaluateLoop(calls,
                      entry.WithMask(trace::Broadcast(entry.mask(), Extent::Free(recorded.width))),
                      {.widens = recorded.widens});
}

}  // namespace tracejit::array
