#include "ad/function/region.h"

#include <algorithm>
#include <utility>

#include "ad/tape/ops.h"
#include "ad/tape/tape.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

bool InBranch(const Var& var) { return var.scope() != nullptr && var.scope()->is_branch(); }

}  // namespace

void Rebind(Slot& slot, Value value) {
  if (Region* region = Region::Current(); region != nullptr && region->IsOlder(slot)) {
    Region::Change& change = region->Track(slot);
    change.is_rebound = !region->Leads(change.written, value);
    if (!change.is_rebound && IdOf(change.written) != IdOf(value)) {
      change.written = value;
      change.is_written = true;
    }
  }
  slot.value = std::move(value);
}

void Write(Slot& slot, Value version) {
  if (Region* region = Region::Current()) region->NoteWrite(slot, version);
  trace::NoteWrite(version.var(), Unentered(slot.value).var());
  slot.value = std::move(version);
}

Value Unentered(const Value& value) {
  if (!InBranch(value.var())) return value;
  const Var* var = &value.var();
  for (const Region* region = Region::Current(); region != nullptr && InBranch(*var);
       region = region->outer_) {
    const auto copy = region->entered_.find(var->id());
    if (copy != region->entered_.end()) var = &copy->second;
  }
  return {trace::Unwrap(*var), value.tape()};
}

ValueId IdOf(const Value& value) {
  return {InBranch(value.var()) ? Unentered(value).var().id() : value.var().id(),
          value.tape() == nullptr ? 0 : value.tape()->id() + 1};
}

void NoteVersion(const Value& version, ValueId source) {
  Region* region = Region::Current();
  if (region == nullptr || region->lineage_ == Region::Lineage::kDropped) return;
  // Only a newer value can be a version, so no chain is a cycle.
  if (const ValueId id = IdOf(version); id > source) region->sources_[id] = source;
}

Region::Region(Lineage lineage)
    : loop_(Current() == nullptr ? nullptr : Current()->loop_),
      outer_(Current()),
      birth_(++region_clock),
      lineage_(lineage),
      reads_(outer_ == nullptr ? nullptr : outer_->reads_) {
  trace_state.region = this;
}

const Region::Change* Region::Find(const Slot& slot) const {
  const auto position = positions_.find(&slot);
  return position == positions_.end() ? nullptr : &changes_[position->second];
}

Region::Change& Region::Track(Slot& slot) {
  if (const auto known = positions_.find(&slot); known != positions_.end()) {
    return changes_[known->second];
  }
  changes_.push_back({Ref<Slot>(&slot), slot.value, slot.value});
  positions_.emplace(&slot, changes_.size() - 1);
  return changes_.back();
}

void Region::Revert(Change& change) {
  change.slot->value = change.written;
  change.is_rebound = false;
}

void Region::AddLayout(Layout layout) {
  const auto same = [&](const Layout& other) { return other.slot.get() == layout.slot.get(); };
  if (std::ranges::none_of(layouts_, same)) layouts_.push_back(std::move(layout));
}

void Region::NoteWrite(Slot& slot, const Value& version) {
  NoteVersion(version, IdOf(slot.value));
  if (!IsOlder(slot)) return;
  if (Change& change = Track(slot); !change.is_rebound) {
    change.written = version;
    change.is_written = true;
  }
}

ValueId Region::SourceOf(const Value& value) const {
  ValueId id = IdOf(value);
  for (auto step = sources_.find(id); step != sources_.end(); step = sources_.find(id)) {
    id = step->second;
  }
  return id;
}

bool Region::Leads(const Value& before, const Value& now) const {
  const ValueId goal = IdOf(before);
  for (ValueId id = IdOf(now); id != goal;) {
    const auto step = sources_.find(id);
    if (step == sources_.end()) return false;
    id = step->second;
  }
  return true;
}

Value Region::Leave(const Value& value) const {
  if (!InBranch(value.var())) return value;
  const auto copy = entered_.find(value.var().id());
  return copy == entered_.end() ? value : Value(copy->second, value.tape());
}

void Region::Close() {
  if (!std::exchange(is_open_, false)) return;
  context_.reset();
  trace_state.region = outer_;
}

void Region::Commit() {
  Close();
  for (const Layout& layout : layouts_) {
    if (outer_ != nullptr && outer_->IsOlder(*layout.slot)) outer_->AddLayout(layout);
  }
  for (Change& change : changes_) {
    Slot& slot = *change.slot;
    Value now = Leave(slot.value);
    slot.value = change.before;
    if (change.is_written) {
      Value version = change.is_rebound ? Leave(change.written) : now;
      if (outer_ != nullptr) outer_->NoteWrite(slot, version);
      slot.value = std::move(version);
    }
    if (now != slot.value) Rebind(slot, std::move(now));
  }
  changes_.clear();
  positions_.clear();
  layouts_.clear();
}

void Region::Undo() {
  Close();
  for (const Layout& layout : layouts_) layout.restore(*layout.slot, *layout.before);
  for (Change& change : changes_) change.slot->value = std::move(change.before);
  changes_.clear();
  positions_.clear();
  layouts_.clear();
}

MaskedRegion::MaskedRegion(const Var& condition, Kind kind) {
  if (condition.type() != Type::kBool) {
    Fail(ErrorKind::kType, "tracejit: a condition must be a Bool, not ", Name(condition.type()),
         ".");
  }
  CheckUsable(condition);
  mask_ = kind == Kind::kReplace ? condition : trace::RunningLanes(condition);
  if (kind != Kind::kSymbolic) {
    context_.emplace(trace_state.scope, mask_, trace_state.strict);
    return;
  }
  scope_ = Scope::Branch(trace_state.scope, mask_);
  context_.emplace(scope_.get(), trace::MoveTo(mask_, scope_.get()), trace_state.strict);
}

void MaskedRegion::Enter(Slot& argument) {
  CheckUsable(argument.value);
  const Var& original = Track(argument).slot->value.var();
  if (!scope_) return;
  Var copy = trace::MoveTo(original, scope_.get());
  if (copy == original) return;
  entered_.try_emplace(copy.id(), original);
  argument.value = {std::move(copy), argument.value.tape()};
}

Value MaskedRegion::Merge(const Value& result, const Value& otherwise) const {
  const auto context = ScopedContext::NotStrict();
  return Apply(Op::kMerge, mask_, result, otherwise);
}

bool IsUsable(const Value& value) {
  return Scope::Within(trace_state.scope, value.var().scope()) &&
         (value.tape() == nullptr || Scope::Within(trace_state.scope, value.tape()->body()));
}

void CheckUsable(const Value& value) {
  if (value.var().scope() != nullptr) UsableScope(value.var().scope());
  if (value.tape() != nullptr && value.tape()->body() != nullptr) UsableScope(value.tape()->body());
}

}  // namespace tracejit::ad
