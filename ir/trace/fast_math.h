// What Flag::kFastMath does on CUDA: Float32 functions become the hardware's approximations, a
// quotient becomes a product with a reciprocal, and a sum fuses with a pending product.
//
// All of it is decided once, when an op is first traced, and copies of a node keep the decision.
// Left to a backend, it would depend on what else is in the kernel, and on what has been stored. A
// value that is computed twice could then differ from itself: a loop's replay could take another
// trip count, or a mask disagree with the value that it guards.

#ifndef IR_TRACE_FAST_MATH_H_
#define IR_TRACE_FAST_MATH_H_

#include "absl/types/span.h"
#include "ir/base/flags.h"
#include "ir/base/type.h"
#include "ir/registry/graph.h"
#include "ir/registry/node.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

inline bool HasFastMath(BackendId backend) {
  return backend == BackendId::kCuda && HasFlag(Flag::kFastMath);
}

// The faster form of an elementwise op that has been checked, or nothing if it has none.
Var RecordFaster(NodeSpec spec, absl::Span<Node* const> operands);

// For formulas that rely on the rounding of each op. It changes nothing on other backends.
class ExactRounding {
 public:
  explicit ExactRounding(BackendId backend)
      : flag_(Flag::kFastMath, HasFlag(Flag::kFastMath) && !HasFastMath(backend)) {}

 private:
  ScopedFlag flag_;
};

}  // namespace tracejit::trace

#endif  // IR_TRACE_FAST_MATH_H_
