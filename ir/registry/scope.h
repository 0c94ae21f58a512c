// Regions of symbolic control flow, and each thread's place among them.
//
// Only loops exist in the graph. A branch is traced as masks and merges, and its scope serves to
// tell users of values that escape it.

#ifndef IR_REGISTRY_SCOPE_H_
#define IR_REGISTRY_SCOPE_H_

#include <cstdint>
#include <string>

#include "ir/base/ref.h"
#include "ir/base/trace_state.h"
#include "ir/registry/var.h"

namespace tracejit {

inline constexpr uint32_t kMaxScopeDepth = 256;

class Scope : public RefCounted<Scope> {
 public:
  // The body of a function or a loop, in which all values are per lane.
  static Ref<Scope> Body(Scope* parent);
  // `mask` holds the lanes that take the branch.
  static Ref<Scope> Branch(Scope* parent, Var mask);

  Scope* parent() const { return parent_.get(); }
  bool is_branch() const { return static_cast<bool>(mask_); }
  const Var& branch_mask() const { return mask_; }

  // The nearest body at or above `scope`. Here and below, null is the outside of all scopes.
  static Scope* BodyOf(const Scope* scope) { return scope == nullptr ? nullptr : scope->body_; }
  // Whether `inner` is `outer` or lies within it.
  static bool Within(const Scope* inner, const Scope* outer);
  static Scope* Deeper(Scope* a, Scope* b) {
    return a == nullptr || (b != nullptr && b->rank_ > a->rank_) ? b : a;
  }

  // Where values of the region were left when it ended, as in "'self.total'", for the error that
  // their use raises. Only the thread that recorded the region sets it.
  std::string escaped_through;

 private:
  Scope(Scope* parent, Var mask);

  Ref<Scope> parent_;
  Var mask_;
  Scope* body_;
  uint32_t depth_;
  uint32_t rank_;  // Orders scopes by the bodies around them, and then by depth.
};

// Sets the scope, the mask and the strictness of the thread's TraceState while it lives.
class ScopedContext {
 public:
  // `mask` may be empty.
  ScopedContext(Scope* scope, Var mask, bool strict)
      : scope_(scope),
        mask_(std::move(mask)),
        outer_scope_(std::exchange(trace_state.scope, scope)),
        outer_mask_(std::exchange(trace_state.mask, mask_ ? &mask_ : nullptr)),
        was_strict_(std::exchange(trace_state.strict, strict)) {}
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext() {
    trace_state.scope = outer_scope_;
    trace_state.mask = outer_mask_;
    trace_state.strict = was_strict_;
  }

  // Stays in place, but allows the use of values from regions that have ended.
  static ScopedContext NotStrict() {
    return {trace_state.scope, trace_state.mask != nullptr ? *trace_state.mask : Var(), false};
  }

 private:
  Ref<Scope> scope_;
  Var mask_;
  Scope* outer_scope_;
  const Var* outer_mask_;
  bool was_strict_;
};

// The scope that an operand from `scope` lends to its user. Throws if the thread may not use it.
Scope* UsableScope(Scope* scope);

}  // namespace tracejit

#endif  // IR_REGISTRY_SCOPE_H_
