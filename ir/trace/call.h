// Records calls of functions.

#ifndef IR_TRACE_CALL_H_
#define IR_TRACE_CALL_H_

#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "ir/function/function.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

// A kCall, whose width is that of `guard` and of the arguments that are used lane by lane. Like the
// ops of memory.h, it knows nothing of the thread's mask.
std::vector<Var> RecordCall(std::shared_ptr<const Function> function, const Var& guard,
                            absl::Span<const Var> arguments);

}  // namespace tracejit::trace

#endif  // IR_TRACE_CALL_H_
