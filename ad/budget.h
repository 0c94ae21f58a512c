// Keeps what this layer accumulates from growing without bound.

#ifndef AD_BUDGET_H_
#define AD_BUDGET_H_

#include "ir/registry/var.h"

namespace tracejit::ad {

// Set by the layer above, since this one cannot evaluate.
inline constinit void (*budget_hook)(const Var&) = nullptr;

// For a stored gradient or a scatter's target that is about to be added to. Nobody may ever read
// the sum, so no other operation would notice its size.
inline void EnforceBudget(const Var& accumulator) {
  if (budget_hook != nullptr) budget_hook(accumulator);
}

}  // namespace tracejit::ad

#endif  // AD_BUDGET_H_
