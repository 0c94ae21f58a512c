#include "ad/function/control_flow.h"

#include <utility>

#include "ad/function/loop.h"
#include "ad/function/region.h"
#include "ad/sweep/traversal.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

void CheckUsable(const Value& value) {
  if (value.var().scope() != nullptr) UsableScope(value.var().scope());
  if (value.tape() != nullptr && value.tape()->body() != nullptr) UsableScope(value.tape()->body());
}

// Propagates what traversals from inside a loop have left at its edge.
void PayDebts(const Region& region) {
  Traversal traversal;
  traversal.flags = region.debt_flags();
  traversal.resumes = true;
  for (const Region::Debt& debt : region.debts()) {
    traversal.ends.push_back(debt.node.node());
    traversal.seeds.push_back({debt.node, debt.sum->value});
  }
  if (!traversal.seeds.empty()) RunTraversal(traversal);
}

}  // namespace

struct LoopRecorder::Impl {
  void Restore() {
    for (Region::Carried& array : region->carried()) {
      if (array.latest != array.parameter) array.slot->value = array.before;
    }
    for (size_t i = 0; i < slots.size(); ++i) slots[i]->value = before[i];
  }

  std::vector<Ref<Slot>> slots;
  std::vector<std::string> names;
  std::vector<Value> before;
  std::vector<Value> initial;
  std::vector<Value> parameters;
  Var entry_mask;
  std::optional<Region> region;
  bool is_finished = false;
};

LoopRecorder::LoopRecorder(BackendId backend, std::vector<Ref<Slot>> state,
                           std::vector<std::string> names)
    : impl_(std::make_unique<Impl>()) {
  Impl& loop = *impl_;
  loop.names = std::move(names);
  loop.entry_mask = trace::RunningLanes(trace::True(backend));
  for (const Ref<Slot>& slot : state) {
    CheckUsable(slot->value);
    loop.before.push_back(slot->value);
    loop.initial.push_back(Region::Read(*slot));
  }
  loop.region.emplace(backend);
  for (size_t i = 0; i < state.size(); ++i) {
    loop.parameters.push_back(loop.region->AddState(loop.initial[i], state[i]->differentiable));
  }
  loop.slots = std::move(state);
  for (size_t i = 0; i < loop.slots.size(); ++i) loop.slots[i]->value = loop.parameters[i];
}

LoopRecorder::~LoopRecorder() {
  if (!impl_->is_finished) impl_->Restore();
}

std::optional<std::vector<Value>> LoopRecorder::Finish(const Var& condition,
                                                       absl::Span<const Value> next) {
  Impl& loop = *impl_;
  Region& region = *loop.region;
  const size_t count = loop.slots.size();
  TapedBody& body = region.body();
  CheckUsable(condition);
  for (const Value& value : next) {
    CheckUsable(value);
    body.results.emplace_back(value);
  }
  std::vector<Value> initial = loop.initial;
  for (const Region::Carried& array : region.carried()) {
    body.results.emplace_back(array.latest);
    initial.push_back(array.initial);
  }
  body.results.emplace_back(condition, nullptr);
  region.Close();

  LoopBuilder builder(body, initial);
  const trace::Body primal = body.Primal();
  bool must_evaluate = !builder.is_differentiable();
  for (size_t i = 0; i < initial.size(); ++i) {
    // A traversal from the body took this state to be its initial value, with no history since.
    const TapeNode* node = body.parameters[i].node();
    if (!builder.is_active(i) || node == nullptr || !node->was_traversed.load()) continue;
    Fail(
        ErrorKind::kRuntime, "tracejit.while_loop(): a traversal inside the body reaches ",
        i < loop.names.size() ? absl::StrCat("the state variable '", loop.names[i], "'")
                              : "an array",
        ", whose derivative depends on earlier iterations. Detach it in the body, or differentiate "
        "the whole loop.");
  }
  if (must_evaluate && Scope::BodyOf(trace_state.scope) == nullptr) {
    loop.Restore();
    loop.is_finished = true;
    return std::nullopt;
  }
  std::vector<Value> results = std::move(builder).Build(loop.entry_mask, {.names = loop.names});

  std::vector<bool> was_changed;
  was_changed.reserve(count);
  for (size_t i = 0; i < count; ++i)
    was_changed.push_back(loop.slots[i]->value != loop.parameters[i]);
  loop.Restore();
  loop.is_finished = true;
  for (size_t i = 0; i < results.size(); ++i) {
    Slot& slot = i < count ? *loop.slots[i] : *region.carried()[i - count].slot;
    if (body.results[i] == body.parameters[i]) {
      if (i < count) results[i] = loop.before[i];
    } else if (trace::IsArrayState(primal, i) || initial[i].var().length() != 0) {
      if (i >= count || was_changed[i]) Region::Write(slot, results[i]);
    } else if (i < count && was_changed[i]) {
      slot.value = results[i];
    }
  }
  results.resize(count);
  PayDebts(region);
  return results;
}

struct MaskedRegion::Impl {
  Var mask;
  Ref<Scope> scope;  // Null if it is evaluated.
  WriteHistory history;
  std::optional<ScopedContext> context;
};

MaskedRegion::MaskedRegion(const Var& condition, Kind kind) : impl_(std::make_unique<Impl>()) {
  if (condition.type() != Type::kBool) {
    Fail(ErrorKind::kType, "tracejit: a condition must be a Bool, not ", Name(condition.type()),
         ".");
  }
  CheckUsable(condition);
  Impl& region = *impl_;
  region.mask = kind == Kind::kReplace ? condition : trace::RunningLanes(condition);
  if (kind != Kind::kSymbolic) {
    region.context.emplace(trace_state.scope, region.mask, trace_state.strict);
    return;
  }
  region.scope = Scope::Branch(trace_state.scope, region.mask);
  region.context.emplace(region.scope.get(), trace::MoveTo(region.mask, region.scope.get()),
                         trace_state.strict);
}

MaskedRegion::~MaskedRegion() = default;

Value MaskedRegion::Enter(const Value& argument) const {
  CheckUsable(argument);
  if (!impl_->scope) return argument;
  return {trace::MoveTo(argument.var(), impl_->scope.get()), argument.tape()};
}

bool MaskedRegion::OnlyWritten(const Value& now, const Value& before) {
  const Var from = trace::Unwrap(before.var());
  const Var to = trace::Unwrap(now.var());
  return from == to ? now.tape() == before.tape() : WriteHistory::Leads(from, to);
}

Value MaskedRegion::Leave(const Value& value) { return {trace::Unwrap(value.var()), value.tape()}; }

void MaskedRegion::Finish(absl::Span<const Value> results) {
  for (const Value& result : results) CheckUsable(result);
  impl_->context.reset();
}

Value MaskedRegion::Merge(const Value& result, const Value& otherwise) const {
  const auto context = ScopedContext::NotStrict();
  return Apply(Op::kMerge, impl_->mask, result, otherwise);
}

uint64_t WriteCount() { return WriteHistory::Count(); }

}  // namespace tracejit::ad
