#include "ad/function/control_flow.h"

#include <algorithm>
#include <utility>

#include "ad/function/call.h"
#include "ad/function/loop.h"
#include "ad/function/outline.h"
#include "ad/function/region.h"
#include "ad/sweep/traversal.h"
#include "ir/base/error.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

// Propagates what traversals from inside a loop have left at its edge.
void PropagateDeferred(const LoopRegion& region) {
  Traversal traversal;
  traversal.flags = region.deferred_flags();
  traversal.resumes = true;
  for (const LoopRegion::DeferredGradient& gradient : region.deferred()) {
    traversal.ends.push_back(gradient.node.node());
    traversal.seeds.push_back({gradient.node, gradient.sum->value});
  }
  if (!traversal.seeds.empty()) RunTraversal(traversal);
}

void ReplaceByCall(const TracedCode& traced, std::vector<Value>& outputs) {
  std::optional<Outline> outline = MakeOutline(traced, outputs, Outputs::kComputed);
  if (!outline) return;
  const auto context = ScopedContext::NotStrict();
  const auto function = TakeFunction(*outline);
  const std::vector<Value> results =
      Call(function, GuardFor(*outline, trace::True(function->primal()->body().backend)),
           outline->primal.arguments, outline->inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outline->positions[i] == kNoResult) continue;
    RecordLike(outputs[i], results[outline->positions[i]]);
    outputs[i] = results[outline->positions[i]];
  }
}

}  // namespace

LoopRecorder::LoopRecorder(BackendId backend, const std::vector<Ref<Slot>>& state,
                           std::vector<std::string> names)
    : names_(std::move(names)), entry_mask_(trace::RunningLanes(trace::True(backend))) {
  for (const Ref<Slot>& slot : state) {
    CheckUsable(slot->value);
    initial_.push_back(Read(*slot));
  }
  region_.emplace(backend);
  for (size_t i = 0; i < state.size(); ++i) {
    Region::Change& change = region_->Track(*state[i]);
    change.written = state[i]->value = region_->AddState(initial_[i], state[i]->differentiable);
  }
}

bool LoopRecorder::HasChanges() {
  return std::ranges::any_of(region_->changes(), [](const Region::Change& change) {
    return change.is_written || change.is_rebound;
  });
}

void LoopRecorder::CheckWrites() {
  for (Region::Change& change : region_->changes().subspan(initial_.size())) {
    if (!change.is_written || (region_->Carries(*change.slot) && !change.is_rebound)) continue;
    change = {change.slot, change.before, change.before, /*is_written=*/false, /*is_rebound=*/true};
  }
}

std::optional<std::vector<Value>> LoopRecorder::Finish(
    const Var& condition, absl::Span<const Value> next, bool as_call,
    const std::function<void(const Var&)>& on_check) {
  const size_t count = initial_.size();
  TapedBody& body = region_->body();
  CheckWrites();
  CheckUsable(condition);
  for (const Value& value : next) {
    CheckUsable(value);
    body.results.emplace_back(value);
  }
  std::vector<Value> initial = initial_;
  for (const LoopRegion::Carried& array : region_->carried()) {
    body.results.emplace_back(region_->Latest(array));
    initial.push_back(array.initial);
  }
  body.results.emplace_back(condition, nullptr);
  region_->Close();

  if (on_check && region_->races.has_suspects() && trace_state.scope == nullptr) {
    if (const Var first = FirstRace(initial); !first.is_abstract()) on_check(first);
  }

  LoopBuilder builder(body, initial);
  for (size_t i = 0; i < initial.size(); ++i) {
    // A traversal from the body took this state to be its initial value, with no history since.
    const TapeNode* node = body.parameters[i].node();
    if (!builder.is_active(i) || node == nullptr || !node->was_traversed.load()) continue;
    Fail(
        ErrorKind::kRuntime, "tracejit.while_loop(): a traversal inside the body reaches ",
        i < names_.size() ? absl::StrCat("the state variable '", names_[i], "'") : "an array",
        ", whose derivative depends on earlier iterations. Detach it in the body, or differentiate "
        "the whole loop.");
  }
  if (!builder.is_differentiable() && Scope::BodyOf(trace_state.scope) == nullptr) {
    // The loop without its derivative has the errors and the widths that this one must have.
    const trace::Body primal = body.Primal();
    std::vector<Var> vars;
    for (size_t i = 0; i < initial.size(); ++i) {
      vars.push_back(initial[i].var());
      varies_.push_back(primal.results[i] != primal.parameters[i] &&
                        !trace::IsArrayState(primal, i));
    }
    width_ = trace::MakeLoop(primal, vars, entry_mask_, {.names = names_}).width;
    region_->Undo();
    return std::nullopt;
  }
  const TracedCode traced = TracedCode::Begin();
  std::vector<Value> results = std::move(builder).Build(entry_mask_, {.names = names_});
  if (as_call) ReplaceByCall(traced, results);
  for (size_t i = 0; i < count; ++i) {
    if (body.results[i] == body.parameters[i]) results[i] = region_->changes()[i].before;
  }
  Settle(results);
  results.resize(count);
  PropagateDeferred(*region_);
  return results;
}

// From a copy of the loop, which leaves all arrays as they are.
Var LoopRecorder::FirstRace(absl::Span<const Value> initial) {
  std::vector<Var> vars;
  for (const Value& value : initial) vars.push_back(value.var());
  const trace::Loop loop =
      trace::MakeLoop(region_->body().Primal(), vars, entry_mask_, {.names = names_});
  return region_->races.FirstRace(loop.width, [&](const Slot& sums) {
    const auto& carried = region_->carried();
    const auto found =
        std::ranges::find(carried, &sums, [](const auto& c) { return c.slot.get(); });
    return loop.results.at(initial_.size() + (found - carried.begin()));
  });
}

void LoopRecorder::Settle(absl::Span<const Value> results) {
  const TapedBody& body = region_->body();
  const trace::Body primal = body.Primal();
  const size_t count = initial_.size();
  for (size_t i = 0; i < results.size(); ++i) {
    const bool is_carried = body.results[i] != body.parameters[i];
    if (i >= count && !is_carried) continue;
    Region::Change& change =
        i < count ? region_->changes()[i] : region_->Track(*region_->carried()[i - count].slot);
    const bool is_changed = is_carried && change.slot->value != body.parameters[i].value();
    const bool is_array = trace::IsArrayState(primal, i) || results[i].var().length() != 0;
    change.is_written = is_changed && is_array;
    change.is_rebound = is_changed && !is_array;
    change.written = change.is_written ? results[i] : change.before;
    change.slot->value = is_changed ? results[i] : change.before;
    if (is_carried && is_array) trace::NoteWrite(results[i].var(), Unentered(change.before).var());
  }
  region_->Commit();
}

}  // namespace tracejit::ad
