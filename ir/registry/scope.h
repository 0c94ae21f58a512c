// Regions of symbolic control flow, and each thread's place among them.
//
// Only loops exist in the graph. A branch is traced as masks and merges, and its scope serves to
// tell users of values that escape it.

#ifndef IR_REGISTRY_SCOPE_H_
#define IR_REGISTRY_SCOPE_H_

#include <cstdint>

#include "ir/ref.h"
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

 private:
  Scope(Scope* parent, Var mask);

  Ref<Scope> parent_;
  Var mask_;
  Scope* body_;
  uint32_t depth_;
  uint32_t rank_;  // Orders scopes by the bodies around them, and then by depth.
};

// Where a thread is tracing. Whoever sets the pointers keeps their objects alive.
struct TraceContext {
  Scope* scope = nullptr;
  // The lanes that are running, which gathers and effects must obey. Null for all of them.
  const Var* mask = nullptr;
  // Set while derivatives are traced, which need the values of regions that have ended.
  bool lenient = false;
};

inline thread_local constinit TraceContext trace_context;

// Moves the thread to another context for the lifetime of the object.
class ScopedContext {
 public:
  // `mask` may be empty.
  ScopedContext(Scope* scope, Var mask, bool lenient)
      : saved_(trace_context), scope_(scope), mask_(std::move(mask)) {
    trace_context = {scope, mask_ ? &mask_ : nullptr, lenient};
  }
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext() { trace_context = saved_; }

  // Stays in place, but allows the use of values from regions that have ended.
  static ScopedContext Lenient() {
    return {trace_context.scope, trace_context.mask != nullptr ? *trace_context.mask : Var(), true};
  }

 private:
  TraceContext saved_;
  Ref<Scope> scope_;
  Var mask_;
};

// The scope that an operand from `scope` lends to its user. Throws if the thread may not use it.
Scope* UsableScope(Scope* scope);

}  // namespace tracejit

#endif  // IR_REGISTRY_SCOPE_H_
