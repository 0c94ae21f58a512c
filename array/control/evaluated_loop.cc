#include "array/control/evaluated_loop.h"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "ad/function/region.h"
#include "ad/rules/memory.h"
#include "ad/sweep/isolation.h"
#include "ad/tape/ops.h"
#include "array/control/captures.h"
#include "array/control/compression.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/routine.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

using ad::MaskedRegion;

constexpr absl::string_view kAfterBody = "after the loop's body";

// Whether the library raised it. It may have passed through callbacks in another language since.
bool IsOurs(const std::exception& error) {
  const absl::string_view text = error.what();
  const absl::string_view line = text.substr(0, text.find('\n'));
  return absl::StrContains(line, "tracejit.") || absl::StrContains(line, "tracejit: ");
}

class EvaluatedLoop {
 public:
  EvaluatedLoop(LoopCalls& calls, const Condition& entry, EvaluationOptions& options);

  // Nothing if it has to start again, with the options as it leaves them.
  std::optional<Arrays> Run();

 private:
  struct Leaf {
    ad::Value value;
    ad::Value given = {};  // What the current iteration got for it.
    ad::Value whole =
        {};  // If `value` is compressed: all lanes, of which the running ones are stale.
    bool governed = false;
    bool widens = false;
    bool changed = false;  // Other than by writes.
  };
  struct Variable {
    std::string name;
    ArrayRef layout;
    std::vector<Leaf> leaves;
  };

  // Stores the state, and returns whether any lane is running.
  bool Evaluate();
  // Keeps the first `count` of the lanes that `positions` lists.
  void Compress(const Var& positions, uint32_t count);
  // Returns false if the loop has to start again.
  bool Iterate();
  Arrays GiveState(CompressionCheck* check);
  bool LinesUp(const CompressionCheck& check, ad::Region& iteration, const Arrays& next,
               const Var& condition) const;
  void Advance(const MaskedRegion& iteration, const Variable& variable, Leaf& leaf,
               const ad::Value& next);
  void MergeCapture(const MaskedRegion& iteration, const Capture& capture);
  Arrays Finish();

  LoopCalls& calls_;
  const Condition& entry_;
  EvaluationOptions& options_;
  bool compress_;
  Arrays initial_;
  std::vector<Variable> variables_;
  std::vector<Var> rebound_;  // The captured arrays that the last iteration has changed.
  Var active_;
  Var origins_;         // Once compressed: where each lane was at first.
  uint32_t width_ = 0;  // Once compressed: the number of lanes at first.
  bool started_ = false;

  ScopedContext context_;
  ad::Region statement_;
  ad::Isolation isolation_;
};

EvaluatedLoop::EvaluatedLoop(LoopCalls& calls, const Condition& entry, EvaluationOptions& options)
    : calls_(calls),
      entry_(entry),
      options_(options),
      compress_(options.compress),
      // A symbolic branch is only a mask, so its values can be evaluated after all.
      context_(trace_state.scope, trace_state.mask != nullptr ? *trace_state.mask : Var(),
               trace_state.strict && trace_state.scope == nullptr),
      statement_(ad::Region::Lineage::kDropped) {
  active_ = trace::RunningLanes(entry_.mask());
  size_t position = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    initial_.push_back(Copy(calls.original(i)));
    Variable variable = {calls.name(i), initial_.back(), {}};
    for (const Array* leaf : LeavesOf(*initial_.back())) {
      const bool widens = position < options.widens.size() && options.widens[position];
      variable.leaves.push_back(
          {.value = leaf->value, .governed = entry_.Governs(*leaf), .widens = widens});
      ++position;
    }
    variables_.push_back(std::move(variable));
  }
}

std::optional<Arrays> EvaluatedLoop::Run() {
  while (Evaluate()) {
    try {
      if (!Iterate()) return std::nullopt;
    } catch (const std::exception& error) {
      // The first iteration does not show every wide operand: a constant may have been folded away.
      if (!origins_ || !IsOurs(error)) throw;
      options_.compress = false;
      return std::nullopt;
    }
  }
  return Finish();
}

bool EvaluatedLoop::Evaluate() {
  const uint32_t lanes = active_.width();
  if (lanes == 0) return false;
  const bool compress = compress_ && started_ && lanes > 1;
  const Routine routine = {.kind = Routine::Kind::kCompress, .type = Type::kBool, .length = lanes};
  const Var summary =
      compress ? trace::RunRoutine(routine, {active_}) : trace::Reduce(ReduceOp::kOr, active_);

  std::vector<Var> roots = isolation_.held();
  for (Var& captured : std::exchange(rebound_, {})) roots.push_back(std::move(captured));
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

bool EvaluatedLoop::Iterate() {
  // With one lane left an array of the full width would broadcast, where it otherwise fails.
  const bool is_last_lane = origins_ && active_.width() == 1;
  std::optional<CompressionCheck> check;
  if (compress_ && (is_last_lane || (!started_ && active_.width() > 1))) {
    check.emplace(is_last_lane ? width_ : active_.width());
  }
  MaskedRegion iteration(
      check ? check->Enter(active_) : active_,
      origins_ || check ? MaskedRegion::Kind::kReplace : MaskedRegion::Kind::kEvaluated);
  if (check && !started_) iteration.WatchReads(check->reads());

  Arrays next = GiveState(check ? &*check : nullptr);
  calls_.Step(next);
  const Var condition = calls_.Test(next).mask();
  if (calls_.FindAliases(iteration)) return false;

  ad::CheckUsable(condition);
  next = CopyAll(next);
  for (const ArrayRef& array : next) {
    ForEachLeaf(*array, [](Array& leaf) { ad::CheckUsable(leaf.value); });
  }
  const Condition lanes = entry_.WithMask(
      origins_ ? trace::Broadcast(trace::True(active_.backend()), width_) : active_);
  const std::vector<Capture> captures = TakeCaptures(
      iteration, {kWhileLoop, lanes, calls_.describe(), 0, /*allows_other_sizes=*/true});
  const bool lines_up = captures.empty() && (!check || LinesUp(*check, iteration, next, condition));
  if (origins_ && !lines_up) {
    options_.compress = false;
    return false;
  }
  compress_ &= lines_up && (started_ || check.has_value());
  iteration.Commit();

  for (const Capture& capture : captures) MergeCapture(iteration, capture);
  for (size_t i = 0; i < next.size(); ++i) {
    Variable& variable = variables_[i];
    variable.layout = Copy(
        CommonLayout(kWhileLoop, variable.name, kAfterBody, entry_, *variable.layout, *next[i]));
    const std::vector<Array*> leaves = LeavesOf(*next[i]);
    for (size_t j = 0; j < leaves.size(); ++j) {
      Leaf& leaf = variable.leaves[j];
      if (leaf.governed) Advance(iteration, variable, leaf, leaves[j]->value);
      leaf.given = {};
    }
  }
  JoinLanes(kWhileLoop, "the condition", active_.width(), condition);
  active_ = trace::Apply(Op::kAnd, active_, condition);
  started_ = true;
  return true;
}

Arrays EvaluatedLoop::GiveState(CompressionCheck* check) {
  Arrays state;
  for (Variable& variable : variables_) {
    std::vector<ad::Value> values;
    values.reserve(variable.leaves.size());
    for (Leaf& leaf : variable.leaves) {
      ad::CheckUsable(leaf.value);
      leaf.given = leaf.value;
      if (check != nullptr && leaf.governed && leaf.value.width() == active_.width()) {
        leaf.given = {check->Enter(ad::Unentered(leaf.value).var()), leaf.value.tape()};
      }
      values.push_back(leaf.given);
    }
    state.push_back(entry_.Assemble(*variable.layout, values));
  }
  return state;
}

bool EvaluatedLoop::LinesUp(const CompressionCheck& check, ad::Region& iteration,
                            const Arrays& next, const Var& condition) const {
  const uint32_t lanes = origins_ ? width_ : active_.width();
  std::vector<Var> roots = isolation_.held();
  for (const ad::Region::Change& change : iteration.changes()) {
    roots.push_back(change.slot->value.var());
  }
  std::vector<Var> results = {condition};
  for (const ArrayRef& array : next) {
    for (const Array* leaf : LeavesOf(*array)) {
      if (array->type().is_tensor() && leaf->value.width() == lanes) return false;
      if (entry_.Governs(*leaf)) results.push_back(leaf->value.var());
    }
  }
  return check.Passes(results, roots);
}

void EvaluatedLoop::Advance(const MaskedRegion& iteration, const Variable& variable, Leaf& leaf,
                            const ad::Value& next) {
  if (ad::IdOf(next) == ad::IdOf(leaf.given)) return;
  if (iteration.Leads(leaf.given, next)) {
    if (leaf.whole && next.var() != leaf.given.var()) {
      Fail(ErrorKind::kRuntime, kWhileLoop, ": the body writes to elements of '", variable.name,
           "', whose lanes were compressed. Pass compress=False.");
    }
    leaf.value = next;
    return;
  }
  uint32_t lanes = JoinLanes(kWhileLoop, variable.name, active_.width(), leaf.value);
  lanes = JoinLanes(kWhileLoop, variable.name, lanes, next);
  if (origins_ && lanes != active_.width()) {
    Fail(ErrorKind::kRuntime, kWhileLoop, ": '", variable.name, "' has width ", lanes, " where ",
         active_.width(), " lanes are left. With `compress`, wide arrays must be loop state.");
  }
  if (origins_ && !leaf.whole) leaf.whole = ad::Broadcast(leaf.value, width_);
  leaf.value = ad::Broadcast(iteration.Merge(next, leaf.value), lanes);
  leaf.changed = true;
}

void EvaluatedLoop::MergeCapture(const MaskedRegion& iteration, const Capture& capture) {
  Array& array = *capture.array;
  const Array& layout =
      CommonLayout(kWhileLoop, capture.name, kAfterBody, entry_, array, *capture.after);
  // The only lane is running, and a value that is not merged stays the variable that it is.
  ad::Value value = LeavesOf(*capture.after)[0]->value;
  if (active_.width() != 1) value = iteration.Merge(value, LeavesOf(array)[0]->value);
  rebound_.push_back(value.var());
  Assign(array, active_.width() == 1 ? *capture.after : *entry_.Assemble(layout, {value}));
}

Arrays EvaluatedLoop::Finish() {
  Arrays results;
  std::vector<std::pair<ad::Value, ad::ValueId>> versions;
  for (size_t i = 0; i < variables_.size(); ++i) {
    const std::vector<Array*> initial = LeavesOf(*initial_[i]);
    std::vector<ad::Value> values;
    for (const Leaf& leaf : variables_[i].leaves) {
      ad::Value value = leaf.whole ? leaf.whole : leaf.value;
      if (leaf.whole && leaf.changed) {
        value = ad::ScatterUnchecked(ReduceOp::kNone, leaf.whole, leaf.value, origins_,
                                     trace::True(active_.backend()));
      } else if (leaf.widens) {
        value = ad::Broadcast(value, Extent::Free(entry_.mask().free_width()));
      } else if (!leaf.changed) {
        versions.emplace_back(value, ad::IdOf(initial[values.size()]->value));
      }
      values.push_back(std::move(value));
    }
    results.push_back(entry_.Assemble(*variables_[i].layout, values));
  }
  isolation_.Finish();
  statement_.Commit();
  for (const auto& [version, source] : versions) ad::NoteVersion(version, source);
  return calls_.Settle(initial_, results);
}

}  // namespace

Arrays EvaluateLoop(LoopCalls& calls, const Condition& entry, const EvaluationOptions& options) {
  if (Scope::BodyOf(trace_state.scope) != nullptr) {
    Fail(ErrorKind::kRuntime, kWhileLoop,
         ": a loop in evaluated mode cannot run inside a symbolic loop, whose values are not known "
         "yet. Give both the same mode.");
  }
  // Each new start has fewer variables, or does without compression.
  for (EvaluationOptions rest = options;; rest.widens.clear()) {
    if (std::optional<Arrays> state = EvaluatedLoop(calls, entry, rest).Run()) {
      return *std::move(state);
    }
    calls.Restart();
  }
}

}  // namespace tracejit::array
