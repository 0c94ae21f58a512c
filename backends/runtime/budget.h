// Keeps laziness from growing without bound.

#ifndef BACKENDS_RUNTIME_BUDGET_H_
#define BACKENDS_RUNTIME_BUDGET_H_

#include <atomic>
#include <cstdint>

#include "ir/registry/var.h"

namespace tracejit::runtime {

// From this width on, a few operations can pin more than the budget.
inline constexpr uint32_t kWide = 1 << 20;

void EvalIfOverBudget(const Var& var);

// To be called with the result of each of the user's operations. Now and then it measures the
// pending graph below `var`, and evaluates it if it has too many nodes or pins too much memory.
inline void EnforceBudget(const Var& var) {
  const uint32_t depth = var.node()->depth.load(std::memory_order_relaxed);
  // An operation may add several levels, so a run of depths is examined and not a single one.
  if (depth % 32 >= 24 || var.free_width() >= kWide) [[unlikely]] {
    EvalIfOverBudget(var);
  }
}

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_BUDGET_H_
