#include "array/control/evaluated_loop.h"

#include <cstddef>
#include <utility>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/routine.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

using ad::MaskedRegion;

constexpr absl::string_view kCall = "tracejit.while_loop()";

}  // namespace

EvaluatedLoop::EvaluatedLoop(const Arrays& state, std::vector<std::string> names,
                             const Array& entry, bool compress)
    : entry_(kCall, entry),
      compress_(compress),
      // A symbolic branch is only a mask, so its values can be evaluated after all.
      context_(trace_state.scope, trace_state.mask != nullptr ? *trace_state.mask : Var(),
               trace_state.strict && trace_state.scope == nullptr) {
  if (Scope::BodyOf(trace_state.scope) != nullptr) {
    Fail(ErrorKind::kRuntime, kCall,
         ": a loop in evaluated mode cannot run inside a symbolic loop, whose values are not known "
         "yet. Give both the same mode.");
  }
  active_ = trace::RunningLanes(entry_.mask());
  for (size_t i = 0; i < state.size(); ++i) {
    Variable variable = {std::move(names.at(i)), Copy(*state[i]), {}};
    for (const Array* leaf : LeavesOf(*state[i])) {
      variable.leaves.push_back({leaf->value, {}, entry_.Governs(*leaf)});
    }
    variables_.push_back(std::move(variable));
  }
}

bool EvaluatedLoop::Evaluate() {
  const uint32_t lanes = active_.width();
  if (lanes == 0) return false;
  const bool compress = compress_ && started_ && lanes > 1;
  const Routine routine = {.kind = Routine::Kind::kCompress, .type = Type::kBool, .length = lanes};
  const Var summary =
      compress ? trace::RunRoutine(routine, {active_}) : trace::Reduce(ReduceOp::kOr, active_);

  std::vector<Var> roots = isolation_.held();
  roots.insert(roots.end(), {active_, summary});
  if (origins_) roots.push_back(origins_);
  for (const Variable& variable : variables_) {
    for (const Leaf& leaf : variable.leaves) {
      if (leaf.governed) roots.push_back(leaf.value.var());
      if (leaf.whole) roots.push_back(leaf.whole.var());
    }
  }
  runtime::Flush(roots);
  roots.clear();

  const auto count = static_cast<uint32_t>(runtime::ReadElement(summary, summary.width() - 1));
  if (compress && count != 0 && count < lanes) Compress(summary, count);
  return count != 0;
}

void EvaluatedLoop::Compress(const Var& positions, uint32_t count) {
  const BackendId backend = active_.backend();
  const Var all = trace::True(backend);
  const Var kept = trace::Gather(positions, trace::Lanes(backend, count), all);
  const Var finished = trace::Apply(Op::kNot, active_);
  for (Variable& variable : variables_) {
    for (Leaf& leaf : variable.leaves) {
      if (!origins_ && leaf.governed && leaf.value.width() == active_.width()) {
        leaf.whole = leaf.value;
      } else if (leaf.whole && leaf.changed) {
        leaf.whole =
            ad::ScatterUnchecked(ReduceOp::kNone, leaf.whole, leaf.value, origins_, finished);
      }
      if (leaf.whole) leaf.value = ad::GatherUnchecked(leaf.value, kept);
    }
  }
  if (!origins_) width_ = active_.width();
  origins_ = origins_ ? trace::Gather(origins_, kept, all) : kept;
  active_ = trace::Broadcast(all, count);
}

bool EvaluatedLoop::CanCompress() const {
  const uint32_t lanes = active_.width();
  if (lanes == 1 || accesses_->used_locals() || accesses_->GatheredFromNew(lanes)) return false;
  for (const Variable& variable : variables_) {
    for (const Leaf& leaf : variable.leaves) {
      if (leaf.value.width() != lanes) continue;
      if (variable.layout->type().is_tensor() || leaf.value.var().node()->is_version ||
          accesses_->GatheredFrom(leaf.value.var())) {
        return false;
      }
    }
  }
  return true;
}

std::optional<Arrays> EvaluatedLoop::Begin() {
  if (!Evaluate()) return std::nullopt;
  if (compress_ && !started_) accesses_.emplace(active_.backend());
  iteration_.emplace(active_,
                     origins_ ? MaskedRegion::Kind::kReplace : MaskedRegion::Kind::kEvaluated);
  Arrays state;
  for (const Variable& variable : variables_) {
    std::vector<ad::Value> values;
    values.reserve(variable.leaves.size());
    for (const Leaf& leaf : variable.leaves) {
      values.push_back(leaf.governed ? iteration_->Enter(leaf.value) : leaf.value);
    }
    state.push_back(entry_.Assemble(*variable.layout, values));
  }
  return state;
}

void EvaluatedLoop::Advance(const Variable& variable, Leaf& leaf, const ad::Value& next) {
  if (MaskedRegion::OnlyWritten(next, leaf.value)) {
    ad::Value written = MaskedRegion::Leave(next);
    if (leaf.whole && written.var() != leaf.value.var()) {
      Fail(ErrorKind::kRuntime, kCall, ": the body scatters to '", variable.name,
           "', whose lanes were compressed. Pass compress=False.");
    }
    leaf.value = std::move(written);
    return;
  }
  uint32_t lanes = JoinLanes(kCall, variable.name, active_.width(), leaf.value);
  lanes = JoinLanes(kCall, variable.name, lanes, next);
  if (origins_ && lanes != active_.width()) {
    Fail(ErrorKind::kRuntime, kCall, ": '", variable.name, "' has width ", lanes, " where ",
         active_.width(), " lanes are left. With `compress`, wide arrays must be loop state.");
  }
  if (origins_ && !leaf.whole) leaf.whole = ad::Broadcast(leaf.value, width_);
  leaf.value = ad::Broadcast(iteration_->Merge(next, leaf.value), lanes);
  leaf.changed = true;
}

void EvaluatedLoop::End(const Arrays& next, const Array& condition) {
  if (!iteration_ || next.size() != variables_.size()) FailInternal("no iteration to end");
  std::vector<ad::Value> results = {Condition(kCall, condition).mask()};
  for (const ArrayRef& array : next) {
    for (const Array* leaf : LeavesOf(*array)) results.push_back(leaf->value);
  }
  iteration_->Finish(results);

  for (size_t i = 0; i < next.size(); ++i) {
    Variable& variable = variables_[i];
    variable.layout = Copy(CommonLayout(kCall, variable.name, "after the loop's body", entry_,
                                        *variable.layout, *next[i]));
    const std::vector<Array*> leaves = LeavesOf(*next[i]);
    for (size_t j = 0; j < leaves.size(); ++j) {
      if (variable.leaves[j].governed) Advance(variable, variable.leaves[j], leaves[j]->value);
    }
  }
  JoinLanes(kCall, "the condition", active_.width(), results[0]);
  active_ = trace::Apply(Op::kAnd, active_, results[0].var());
  iteration_.reset();
  if (accesses_) compress_ = CanCompress();
  accesses_.reset();
  started_ = true;
}

Arrays EvaluatedLoop::Finish() {
  Arrays results;
  for (const Variable& variable : variables_) {
    std::vector<ad::Value> values;
    for (const Leaf& leaf : variable.leaves) {
      if (leaf.whole && leaf.changed) {
        values.push_back(ad::ScatterUnchecked(ReduceOp::kNone, leaf.whole, leaf.value, origins_,
                                              trace::True(active_.backend())));
      } else {
        values.push_back(leaf.whole ? leaf.whole : leaf.value);
      }
    }
    results.push_back(entry_.Assemble(*variable.layout, values));
  }
  isolation_.Finish();
  return results;
}

}  // namespace tracejit::array
