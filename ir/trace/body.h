// The description of a function or a loop, before it is recorded.

#ifndef IR_TRACE_BODY_H_
#define IR_TRACE_BODY_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/ref.h"
#include "ir/registry/node.h"
#include "ir/registry/scope.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

// Inside a function widths are nominal: every lane has all of its values to itself. The exception
// is a parameter that gathers or scatters address, which stands for a whole array.
struct Body {
  Ref<Scope> scope;
  Var mask;  // The parameter that is true in running lanes.
  std::vector<Var> parameters;
  std::vector<Var> results;
};

struct LoopOptions {
  LoopHint hint = LoopHint::kNone;
  uint32_t width = 1;                        // The loop has at least these lanes.
  absl::Span<const std::string> names = {};  // Of the first states, for messages.
  // It repeats a loop for its derivative, so writes to arrays that it does not carry are dead.
  bool is_replay = false;
};

// Whether a loop with this body scatters to its state number `i`.
inline bool IsArrayState(const Body& body, size_t i) {
  const Var& next = body.results[i];
  return next != body.parameters[i] && next.node()->is_version && next.length() == 0 &&
         Scope::Within(next.scope(), body.scope.get());
}

}  // namespace tracejit::trace

#endif  // IR_TRACE_BODY_H_
