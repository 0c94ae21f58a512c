#include "ad/function/region.h"

#include <utility>

#include "ad/tape/recording.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

thread_local constinit uint64_t write_count = 0;
thread_local std::weak_ptr<absl::flat_hash_map<uint64_t, uint64_t>> write_history;

Value Unwrapped(const Value& value) { return {trace::Unwrap(value.var()), value.tape()}; }

}  // namespace

Region::Region(BackendId backend)
    : outer_(Current()),
      previous_(trace_state.region),
      birth_(++region_clock),
      body_(NewBody(backend)) {
  context_.emplace(body_.scope.get(), body_.mask, trace_state.strict);
  trace_state.region = this;
}

void Region::Close() {
  if (!context_) return;
  context_.reset();
  trace_state.region = previous_;
}

Region* Region::Current() {
  Region* region = trace_state.region;
  return region != nullptr && region->body_.scope.get() == Scope::BodyOf(trace_state.scope)
             ? region
             : nullptr;
}

Region& Region::Outermost() { return outer_ == nullptr ? *this : outer_->Outermost(); }

bool Region::Owns(const Value& value) const {
  const Scope* scope = body_.scope.get();
  return Scope::BodyOf(value.var().scope()) == scope ||
         (value.tape() && value.tape()->body() == scope);
}

Value Region::AddState(const Value& initial, bool differentiable) {
  Value parameter = trace::Parameter(body_.scope.get(), initial.var());
  // State without a derivative may get one from the body, so it is on the tape just in case.
  if (initial.tape() != nullptr || (differentiable && IsFloat(initial.type()))) {
    Operation operation;
    operation.kind = Operation::Kind::kParameter;
    if (initial.tape() != nullptr) operation.operands.emplace_back(Var(), initial.tape());
    const bool is_tentative = initial.tape() == nullptr || initial.tape()->is_tentative();
    parameter =
        TapeNode::Make(parameter.var(), body_.scope.get(), std::move(operation), is_tentative);
    if (initial.tape() == nullptr && !RecordingScope::AllSuspended()) {
      RecordingScope::Admit(parameter.tape());
    }
  }
  body_.parameters.emplace_back(parameter);
  return parameter;
}

Value Region::ReadIn(Region* region, Slot& slot) {
  Value value = Unwrapped(slot.value);
  if (region == nullptr || region->Owns(value) || slot.birth >= region->birth_) return value;
  const auto known = region->positions_.find(&slot);
  if (known != region->positions_.end() && region->carried_[known->second].before == value) {
    return region->carried_[known->second].parameter;
  }
  Value initial = ReadIn(region->outer_, slot);
  Value parameter = region->AddState(initial, slot.differentiable);
  region->positions_[&slot] = region->carried_.size();
  region->carried_.push_back(
      {Ref<Slot>(&slot), std::move(value), std::move(initial), parameter, parameter});
  return parameter;
}

Value Region::Read(Slot& slot) { return ReadIn(Current(), slot); }

void Region::Write(Slot& slot, Value version) {
  const Value previous = Unwrapped(slot.value);
  if (Region* region = Current()) {
    const auto known = region->positions_.find(&slot);
    if (known != region->positions_.end()) region->carried_[known->second].latest = version;
  } else {
    trace::NoteWrite(version.var(), previous.var());
  }
  WriteHistory::Note(version.var(), previous.var());
  slot.value = std::move(version);
}

Ref<Slot> Region::DebtTo(TapeNode& node, size_t index, uint32_t flags) {
  Region& outermost = Outermost();
  outermost.debt_flags_ = flags;
  for (const Debt& debt : outermost.debts_) {
    if (debt.node.node() == &node && index-- == 0) return debt.sum;
  }
  Ref<Slot> sum = MakeRef<Slot>(node.Zeros(), /*differentiable=*/false);
  sum->birth = 0;
  outermost.debts_.push_back({Edge(Var(), &node), sum});
  return sum;
}

WriteHistory::WriteHistory() : previous_(write_history.lock()) {
  if (previous_ == nullptr) {
    write_history = previous_ = std::make_shared<absl::flat_hash_map<uint64_t, uint64_t>>();
  }
}

uint64_t WriteHistory::Count() { return write_count; }

bool WriteHistory::Leads(const Var& before, const Var& now) {
  const auto history = write_history.lock();
  uint64_t id = now.id();
  while (id != before.id() && history != nullptr) {
    const auto previous = history->find(id);
    if (previous == history->end()) break;
    id = previous->second;
  }
  return id == before.id();
}

void WriteHistory::Note(const Var& version, const Var& previous) {
  ++write_count;
  const auto history = write_history.lock();
  if (history != nullptr && version.id() > previous.id())
    history->emplace(version.id(), previous.id());
}

}  // namespace tracejit::ad
