// Records a function that was traced once, on placeholders, for all members of a batch at once.
//
// The members lie one after another in wider arrays (ir/transform/batch_layout.h). An elementwise
// op or a loop just gets more lanes, an index moves to the member's part of its array, and a
// reduction or a routine gets a further outer axis. What depends on no placeholder is left as it
// is, and is computed once.

#ifndef IR_TRANSFORM_BATCH_H_
#define IR_TRANSFORM_BATCH_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/registry/var.h"

namespace tracejit::transform {

struct BatchInput {
  Var placeholder;
  Var members;  // The placeholder's contents in each member, one after another.
};

struct BatchOutput {
  Var value;
  bool is_summed = false;  // Over the members, where otherwise they come one after another.
};

// None of the values may belong to a symbolic loop. Other placeholders count as shared values.
std::vector<Var> Batch(uint32_t size, absl::Span<const BatchInput> inputs,
                       absl::Span<const BatchOutput> outputs);

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_BATCH_H_
