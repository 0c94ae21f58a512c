#include "ir/registry/scope.h"

#include <utility>

#include "ir/base/error.h"

namespace tracejit {

Scope::Scope(Scope* parent, Var mask)
    : parent_(parent),
      mask_(std::move(mask)),
      body_(mask_ ? BodyOf(parent) : this),
      depth_(parent == nullptr ? 1 : parent->depth_ + 1),
      rank_((parent == nullptr ? 0 : parent->rank_) + (mask_ ? 1 : kMaxScopeDepth + 1)) {
  if (depth_ > kMaxScopeDepth) {
    Fail(ErrorKind::kRuntime, "tracejit: symbolic loops and branches are nested more than ",
         kMaxScopeDepth, " deep. Check for endless recursion.");
  }
}

Ref<Scope> Scope::Body(Scope* parent) { return Ref<Scope>(new Scope(parent, Var())); }

Ref<Scope> Scope::Branch(Scope* parent, Var mask) {
  return Ref<Scope>(new Scope(parent, std::move(mask)));
}

bool Scope::Within(const Scope* inner, const Scope* outer) {
  if (outer == nullptr) return true;
  while (inner != nullptr && inner->depth_ > outer->depth_) inner = inner->parent();
  return inner == outer;
}

Scope* UsableScope(Scope* scope) {
  if (Scope::Within(trace_state.scope, scope)) return scope;
  if (trace_state.strict) {
    Fail(ErrorKind::kRuntime,
         "tracejit: a symbolic value is used outside the loop or branch that computed it",
         scope->escaped_through.empty() ? "" : ", which left it in ", scope->escaped_through,
         ". Pass it out as loop state or as a result of the branch.");
  }
  while (scope != nullptr && scope->is_branch() && !Scope::Within(trace_state.scope, scope)) {
    scope = scope->parent();
  }
  return scope;
}

}  // namespace tracejit
