#include "backends/runtime/eval.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "backends/disk_cache/disk_cache.h"
#include "backends/runtime/backlog.h"
#include "backends/runtime/executor.h"
#include "backends/runtime/faults.h"
#include "backends/runtime/host.h"
#include "backends/runtime/observer.h"
#include "backends/runtime/pieces.h"
#include "backends/runtime/plan_cache.h"
#include "backends/runtime/profile.h"
#include "ir/base/error.h"
#include "ir/base/log.h"
#include "ir/base/per_thread.h"
#include "ir/registry/scope.h"
#include "ir/schedule/capture.h"
#include "ir/trace/builder.h"
#include "ir/trace/formula_cache.h"
#include "ir/trace/memory.h"
#include "ir/trace/placeholder.h"

namespace tracejit::runtime {
namespace {

using schedule::Capture;

constexpr size_t kLargestSpareWorkspace = size_t{1} << 16;

struct Options {
  bool is_piece = false;  // See Capture::Begin.
  bool waits = true;      // Otherwise it may go to the backlog.
};

struct Workspace {
  Capture capture;
  Executor executor;
};

struct ThreadState {
  // Empty while in use: a buffer's owner or a log sink may call back into the library.
  std::unique_ptr<Workspace> spare;
  std::vector<Var> queue;
};
std::atomic<uint64_t> evaluation_count = 0;

const bool kForkSafe = pthread_atfork(nullptr, nullptr, [] { Capture::AbandonAll(MarkLost); }) == 0;

void CheckEvaluable(const Var& var) {
  if (var.is_abstract()) trace::RefuseToEvaluate();
  if (var.scope() == nullptr) return;
  if (!trace_state.strict && Scope::BodyOf(var.scope()) == nullptr) return;
  UsableScope(var.scope());
  Fail(ErrorKind::kRuntime,
       "tracejit: a symbolic value cannot be evaluated or read inside the loop or branch that "
       "computes it. Use tracejit.print() to see it, or mode=\"evaluated\".");
}

// Asking for the evaluation of an abstract value is only a hint. Reading it is an error.
bool IsLeftPending(const Var& var) { return var.is_abstract() && var.scope() == nullptr; }

// Removes what the user has let go of since scheduling it.
void DropUnwanted(std::vector<Var>& queue) {
  std::erase_if(queue, [](const Var& var) { return var.node()->handles.load() == 1; });
}

// Once, and from here: the threads that use the cache hold locks, or are unknown to the host.
void WarnOfRefusedCache() {
  static constinit std::atomic<bool> is_checked = false;
  if (is_checked.load(std::memory_order_relaxed) || is_checked.exchange(true)) return;
  if (const auto refusal = DiskCache::Get().Refusal()) Log(LogLevel::kWarn, *refusal);
}

bool EvalOn(BackendId backend, absl::Span<const Var> vars, Options options, Workspace& workspace) {
  Capture& capture = workspace.capture;
  Executor& executor = workspace.executor;
  Profile::Evaluation evaluation;
  for (;;) {
    const Capture::Status status = capture.Begin(backend, vars, options.is_piece);
    if (status == Capture::Status::kNothingToDo) {
      evaluation.Cancel();
      return false;
    }
    if (status == Capture::Status::kBegun) break;
    const BlockingSection blocking;
    WatchInterrupts();
    capture.WaitForOthers(InterruptFlag());
    if (InterruptFlag().exchange(0, std::memory_order_relaxed) != 0) {
      Fail(ErrorKind::kInterrupt, "tracejit: the wait for another thread was interrupted.");
    }
  }

  evaluation_count.fetch_add(1, std::memory_order_relaxed);
  std::exception_ptr failure;
  InterruptFlag().store(0, std::memory_order_relaxed);
  {
    const BlockingSection blocking;
    try {
      const std::shared_ptr<const LoadedPlan> plan =
          GetPlan(capture.program(), capture.bindings(), [&] { return capture.TraceOrder(); });
      Observer::NotifyRun({capture.program(), capture.bindings(), plan, &capture});
      if (options.waits && !DefersAll()) {
        FinishBacklog();
        executor.Run(*plan, capture.program(), capture.bindings());
      } else {
        RunSoon(plan, capture.bindings(), executor);
      }
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  capture.End(absl::MakeSpan(executor.outputs()));
  executor.outputs().clear();
  trace::ForgetEvaluatedFormulas();
  if (failure) std::rethrow_exception(failure);
  for (const auto& [level, message] : std::exchange(executor.messages(), {})) Log(level, message);
  WarnOfRefusedCache();
  return true;
}

bool EvalOnAll(absl::Span<const Var> vars, Options options) {
  uint32_t backends = 0;
  for (const Var& var : vars) {
    if (!var.is_literal()) backends |= 1U << static_cast<int>(var.backend());
  }
  if (backends == 0) return false;

  ThreadState& state = PerThread<ThreadState>::Get();
  std::unique_ptr<Workspace> workspace = std::move(state.spare);
  if (workspace == nullptr) workspace = std::make_unique<Workspace>();
  bool has_run = false;
  for (int backend = 0; backend < kBackendCount; ++backend) {
    if ((backends >> backend & 1) == 0) continue;
    has_run |= EvalOn(static_cast<BackendId>(backend), vars, options, *workspace);
  }
  if (workspace->capture.program().size() <= kLargestSpareWorkspace)
    state.spare = std::move(workspace);
  return has_run;
}

bool EvalWhole(absl::Span<const Var> vars, bool waits) {
  bool is_long = false;
  std::vector<Var> unwrapped;
  for (size_t i = 0; i < vars.size(); ++i) {
    if (vars[i].scope() != nullptr || vars[i].is_abstract()) {
      // The argument of a branch stands for an array that is there to be evaluated.
      if (unwrapped.empty()) unwrapped.assign(vars.begin(), vars.end());
      if (trace_state.strict) unwrapped[i] = trace::Expose(vars[i]);
      CheckEvaluable(unwrapped[i]);
    }
    is_long |= IsLong(vars[i]);
  }
  if (!unwrapped.empty()) vars = unwrapped;
  if (is_long) EvalInPieces(vars, {.is_complete = true});
  return EvalOnAll(vars, {.is_piece = is_long, .waits = waits});
}

bool EvalWithQueue(absl::Span<const Var> vars, bool waits) {
  std::vector<Var>& queue = PerThread<ThreadState>::Get().queue;
  if (!queue.empty()) DropUnwanted(queue);
  std::vector<Var> roots = trace::TakeWrites();
  if (roots.empty() && queue.empty() && std::ranges::none_of(vars, IsLeftPending))
    return EvalWhole(vars, waits);
  roots.insert(roots.end(), queue.begin(), queue.end());
  queue.clear();
  roots.insert(roots.end(), vars.begin(), vars.end());
  std::erase_if(roots, IsLeftPending);
  return EvalWhole(roots, waits);
}

}  // namespace

bool Eval(absl::Span<const Var> vars) { return EvalWhole(vars, /*waits=*/true); }

void EvalPiece(absl::Span<const Var> vars) { EvalOnAll(vars, {.is_piece = true, .waits = false}); }

bool Schedule(const Var& var) {
  if (IsLeftPending(var)) return false;
  const Var value = trace::Expose(var);
  CheckEvaluable(value);
  const trace::VarState state = trace::StateOf(value);
  if (state == trace::VarState::kLiteral || state == trace::VarState::kEvaluated) return false;
  std::vector<Var>& queue = PerThread<ThreadState>::Get().queue;
  if (queue.size() == queue.capacity()) {
    DropUnwanted(queue);
    queue.reserve(2 * queue.size());
  }
  queue.push_back(value);
  return true;
}

bool Flush(absl::Span<const Var> vars) {
  const bool has_run = EvalWithQueue(vars, /*waits=*/true);
  if (!DefersAll()) FinishBacklog();
  return has_run;
}

void StartFlush(absl::Span<const Var> vars) { EvalWithQueue(vars, /*waits=*/false); }

uint64_t EvaluationCount() { return evaluation_count.load(std::memory_order_relaxed); }

void ClearCaches() {
  trace::ForgetFormulas();
  FinishBacklog();
  const BlockingSection blocking;
  ClearPlanCache();
}

}  // namespace tracejit::runtime
