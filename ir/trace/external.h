// Records calls of host code (ir/base/external.h).

#ifndef IR_TRACE_EXTERNAL_H_
#define IR_TRACE_EXTERNAL_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/external.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

// An array of the CPU that stands for `object`, and keeps it alive. A copy of its elements does
// not.
Var MakeHandle(std::shared_ptr<const External> object);
// The object of such an array, or null for any other.
std::shared_ptr<const External> ObjectOf(const Var& handle);

// Arguments and results are UInt32, and the results are zero where `mask` is false. Like the memory
// ops, it knows nothing of the thread's mask.
std::vector<Var> RecordExternal(const Var& handle, const Var& mask, absl::Span<const Var> arguments,
                                uint8_t result_count);

// The same, from the operands and the mode of a node.
inline std::vector<Var> RecordExternalAgain(absl::Span<const Var> operands, uint8_t mode) {
  return RecordExternal(operands[0], operands[1], operands.subspan(2), mode);
}

}  // namespace tracejit::trace

#endif  // IR_TRACE_EXTERNAL_H_
