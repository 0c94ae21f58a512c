// Simplifies elementwise operations that have a literal operand.

#ifndef IR_TRACE_FOLD_H_
#define IR_TRACE_FOLD_H_

#include "absl/types/span.h"
#include "ir/registry/graph.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

// What an operation is equal to: one of its operands, or a literal.
struct Folded {
  enum class Kind : uint8_t { kNothing, kOperand, kLiteral };

  Kind kind = Kind::kNothing;
  Bits value = 0;  // The operand's position, or the literal.
};

// Without Flag::kFastMath the result has the same bits as the operation. With it, `x * 0` is 0 and
// `x + 0` is x, whatever x is.
Folded Fold(const NodeSpec& spec, absl::Span<const Var* const> operands);

}  // namespace tracejit::trace

#endif  // IR_TRACE_FOLD_H_
