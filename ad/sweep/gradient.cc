#include "ad/sweep/gradient.h"

#include <algorithm>
#include <utility>

#include "ad/rules/reduce.h"
#include "ad/sweep/open_step.h"
#include "ad/sweep/sweep.h"
#include "ad/sweep/traversal.h"
#include "ad/tape/ops.h"
#include "ad/tape/record.h"
#include "ad/tape/recording.h"
#include "ad/tape/slice.h"
#include "ir/base/error.h"
#include "ir/base/per_thread.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

struct Queue {
  std::vector<Value> ends;
  std::vector<Value> starts;
};

// `gradient` with the type and width of `x`. In a loop's body, each lane keeps its own.
Value Conform(const char* call, const Value& x, const Value& gradient) {
  if (gradient.backend() != x.backend()) {
    Fail(ErrorKind::kRuntime, "tracejit.", call, "(): the gradient is on the ",
         Name(gradient.backend()), " backend and the variable on ", Name(x.backend()),
         ". Convert it first.");
  }
  if (gradient.var().scope() != nullptr) UsableScope(gradient.var().scope());
  if (gradient.free_width() != x.free_width() && gradient.free_width() != 1 &&
      x.free_width() != 1) {
    Fail(ErrorKind::kRuntime, "tracejit.", call, "(): a gradient of size ", gradient.free_width(),
         " does not fit a variable of size ", x.free_width(), ".");
  }
  const auto context = ScopedContext::NotStrict();
  Value cast = trace::Cast(gradient.var(), x.type());
  if (Scope::BodyOf(cast.var().scope()) != nullptr) return cast;
  return x.free_width() == 1 ? Reduce(ReduceOp::kAdd, cast)
                             : Broadcast(cast, Extent::Free(x.free_width()));
}

std::vector<Value> Enabled(Mode mode, const char* suffix, absl::Span<const Value> values,
                           uint32_t flags) {
  std::vector<Value> enabled;
  std::copy_if(values.begin(), values.end(), std::back_inserter(enabled), GradEnabled);
  // Whether loop state has a derivative is known only at the end of the body.
  const bool may_get_one = std::any_of(values.begin(), values.end(), [](const Value& value) {
    return RecordingScope::Records(value.tape());
  });
  if (!may_get_one && (flags & kAllowNoGrad) == 0) {
    Fail(ErrorKind::kRuntime, "tracejit.", mode == Mode::kForward ? "forward" : "backward", suffix,
         "(): the argument does not depend on any variable with gradients enabled. Call "
         "enable_grad() on the inputs first, or pass ADFlag.AllowNoGrad.");
  }
  return enabled;
}

// Runs `traversal` on what is queued and on `values`, which are ends or starts by `direction`.
void RunQueued(Mode mode, uint32_t flags, Traversal traversal, Mode direction = Mode::kBackward,
               absl::Span<const Value> values = {}) {
  Queue queued = std::exchange(PerThread<Queue>::Get(), {});
  std::vector<Value>& list = direction == Mode::kForward ? queued.starts : queued.ends;
  for (const Value& value : values) {
    if (RecordingScope::Records(value.tape())) list.push_back(value);
  }
  traversal.is_backward = mode == Mode::kBackward;
  traversal.flags = flags;
  traversal.ends = NodesOf(queued.ends);
  traversal.starts = NodesOf(queued.starts);
  RunTraversal(traversal);
}

}  // namespace

bool GradEnabled(const Value& x) {
  return RecordingScope::Records(x.tape()) && !x.tape()->is_tentative();
}

Value EnableGrad(const Value& x) {
  if (!IsFloat(x.type()) || GradEnabled(x)) return x;
  if (x.tape() != nullptr && !x.tape()->is_tentative()) {
    // It is only suspended, and must not lose its history.
    RecordingScope::Admit(x.tape());
    return x;
  }
  return NewVariable(x, Scope::BodyOf(trace_state.scope));
}

bool HasGrad(const Value& x) { return x.tape() != nullptr && x.tape()->gradient(); }

Value Grad(const Value& x) {
  TapeNode* node = x.tape();
  Value gradient;
  while (node != nullptr && !(gradient = node->gradient()) &&
         node->kind() == Operation::Kind::kParameter) {
    const TapeLock lock;
    const auto& operands = node->operation(lock).operands;
    node = operands.empty() ? nullptr : operands[0].node();
  }
  return gradient ? gradient : Value(trace::ZerosLike(x.var()));
}

void SetGrad(const Value& x, const Value& grad) {
  if (GradEnabled(x)) x.tape()->ExchangeGradient(Conform("set_grad", x, grad));
}

void AccumGrad(const Value& x, const Value& grad) {
  if (!GradEnabled(x)) return;
  OpenStep::CheckAccumulation(*x.tape());
  AddToGradient(*x.tape(), Conform("accum_grad", x, grad));
}

void ClearGrad(const Value& x) {
  if (x.tape() != nullptr) x.tape()->ExchangeGradient({});
}

void Enqueue(Mode direction, const Value& x) {
  Queue& queue = PerThread<Queue>::Get();
  if (RecordingScope::Records(x.tape()))
    (direction == Mode::kForward ? queue.starts : queue.ends).push_back(x);
}

bool HasEnqueued() {
  const Queue& queue = PerThread<Queue>::Get();
  return !queue.starts.empty() || !queue.ends.empty();
}

void Traverse(Mode mode, uint32_t flags) { RunQueued(mode, flags, {}); }

void PropagateFrom(Mode mode, absl::Span<const Value> sources, uint32_t flags,
                   absl::Span<const Value> seeds) {
  Enabled(mode, "_from", sources, flags);
  Traversal traversal;
  for (size_t i = 0; i < sources.size(); ++i) {
    const Value& source = sources[i];
    if (!GradEnabled(source)) continue;
    const Value seed = seeds.empty() ? Like(source, 1) : seeds[i];
    traversal.seeds.push_back({Edge(Var(), source.tape()), Conform("set_grad", source, seed)});
  }
  RunQueued(mode, flags, std::move(traversal), mode, sources);
}

std::vector<Value> PropagateTo(Mode mode, absl::Span<const Value> targets, uint32_t flags) {
  Traversal traversal;
  traversal.targets = NodesOf(Enabled(mode, "_to", targets, flags));
  RunQueued(mode, flags, std::move(traversal),
            mode == Mode::kForward ? Mode::kBackward : Mode::kForward, targets);
  std::vector<Value> gradients;
  gradients.reserve(targets.size());
  for (const Value& target : targets) gradients.push_back(Grad(target));
  return gradients;
}

}  // namespace tracejit::ad
