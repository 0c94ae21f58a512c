// Keeps laziness from growing without bound.

#ifndef BACKENDS_RUNTIME_BUDGET_H_
#define BACKENDS_RUNTIME_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "ir/registry/var.h"

namespace tracejit::runtime {

// From this width on, a few operations can pin more than the budget.
inline constexpr uint32_t kWide = 1 << 20;

// From so many stages on, a graph may be a part of a long run.
inline constexpr uint8_t kFewStages = 4;

void EvalIfOverBudget(const Var& var);
void FollowLongRun(const Var& var);

// To be called with the result of each of the user's operations. Now and then it measures the
// pending graph below `var`, and evaluates it if it has too many nodes or pins too much memory.
// A graph of many stages is evaluated in pieces as it grows: see backends/runtime/pieces.h.
inline void EnforceBudget(const Var& var) {
  if (var.node()->stages.load(std::memory_order_relaxed) >= kFewStages) FollowLongRun(var);
  const uint32_t depth = var.node()->depth.load(std::memory_order_relaxed);
  // An operation may add several levels, so a run of depths is examined and not a single one.
  if (depth % 32 >= 24 || var.free_width() >= kWide) [[unlikely]] {
    EvalIfOverBudget(var);
  }
}

// The same for a sweep, whose nodes only read the older ones.
class SweepBudget {
 public:
  SweepBudget();

  // Whether the graph below `var`, which the sweep has just made, is a part of a long run.
  bool IsLong(const Var& var) const;
  // For a sweep that knows all of its values that are still needed: evaluates them.
  void EvalPiece(std::vector<Var> live) const;

  // For any other: to be called with each value that it makes, and with the last.
  void Enforce(const Var& var);
  void Finish(const Var& var) const;

 private:
  uint64_t first_id_;
  uint64_t last_eval_id_;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_BUDGET_H_
