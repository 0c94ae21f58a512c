#include "ad/function/loop_region.h"

#include <utility>

#include "ad/tape/recording.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"

namespace tracejit::ad {

Value Read(Slot& slot) { return LoopRegion::ReadIn(LoopRegion::Current(), slot); }

LoopRegion::LoopRegion(BackendId backend) : outer_(Current()), body_(NewBody(backend)) {
  loop_ = this;
  context_.emplace(body_.scope.get(), body_.mask, trace_state.strict);
}

LoopRegion* LoopRegion::Current() {
  LoopRegion* region = Region::Current() == nullptr ? nullptr : Region::Current()->loop();
  return region != nullptr && region->body_.scope.get() == Scope::BodyOf(trace_state.scope)
             ? region
             : nullptr;
}

LoopRegion& LoopRegion::Outermost() { return outer_ == nullptr ? *this : outer_->Outermost(); }

bool LoopRegion::Owns(const Value& value) const {
  const Scope* scope = body_.scope.get();
  return Scope::BodyOf(value.var().scope()) == scope ||
         (value.tape() && value.tape()->body() == scope);
}

Value LoopRegion::AddState(const Value& initial, bool differentiable) {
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

Value LoopRegion::ReadIn(LoopRegion* region, Slot& slot) {
  Value value = Unentered(slot.value);
  if (region == nullptr || region->Owns(value) || !region->IsOlder(slot)) return value;
  value = {trace::Expose(value.var()), value.tape()};
  const auto known = region->carried_at_.find(&slot);
  if (known != region->carried_at_.end() && region->carried_[known->second].before == value) {
    return region->carried_[known->second].parameter;
  }
  Value initial = ReadIn(region->outer_, slot);
  Value parameter = region->AddState(initial, slot.differentiable);
  region->carried_at_[&slot] = region->carried_.size();
  region->carried_.push_back({Ref<Slot>(&slot), std::move(value), std::move(initial), parameter});
  return parameter;
}

Value LoopRegion::Latest(const Carried& array) const {
  const Change* change = Find(*array.slot);
  const bool is_newest = &carried_[carried_at_.at(array.slot.get())] == &array;
  return is_newest && change != nullptr && change->is_written ? change->written : array.parameter;
}

Ref<Slot> LoopRegion::DeferGradient(TapeNode& node, size_t index, uint32_t flags) {
  LoopRegion& outermost = Outermost();
  outermost.deferred_flags_ = flags;
  for (const DeferredGradient& gradient : outermost.deferred_) {
    if (gradient.node.node() == &node && index-- == 0) return gradient.sum;
  }
  Ref<Slot> sum = MakeRef<Slot>(node.Zeros(), /*differentiable=*/false);
  outermost.Predate(*sum);
  outermost.deferred_.push_back({Edge(Var(), &node), sum});
  return sum;
}

}  // namespace tracejit::ad
