// Evaluation: the one place that launches work.

#ifndef BACKENDS_RUNTIME_EVAL_H_
#define BACKENDS_RUNTIME_EVAL_H_

#include <cstdint>

#include "absl/types/span.h"
#include "ir/registry/var.h"

namespace tracejit::runtime {

// Computes and stores the pending values among `vars`; literals stay as they are. Returns whether
// there were any. Throws for a symbolic value.
bool Eval(absl::Span<const Var> vars);

// The same, for backends/runtime/pieces.h. It may return before the kernels have run.
void EvalPiece(absl::Span<const Var> vars);

// Queues `var` for this thread's next Flush, and returns whether it is pending.
bool Schedule(const Var& var);

// What a user's eval() does: Eval of `vars`, of the queue and of this thread's pending scatters.
bool Flush(absl::Span<const Var> vars = {});
// The same, but it may return before the kernels have run: see backends/runtime/backlog.h.
void StartFlush(absl::Span<const Var> vars);

// Drops all cached plans and kernels. It is safe at any time.
void ClearCaches();

// How many evaluations have begun, on all threads.
uint64_t EvaluationCount();

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_EVAL_H_
