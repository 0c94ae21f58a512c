// Puts operations on the tape.

#ifndef AD_TAPE_RECORD_H_
#define AD_TAPE_RECORD_H_

#include "absl/types/span.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"
#include "ir/base/op.h"
#include "ir/registry/scope.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// Collects the operands of a new node, and what they imply for it.
class NodeBuilder {
 public:
  explicit NodeBuilder(Operation::Kind kind) { operation_.kind = kind; }

  Operation& operation() { return operation_; }
  // Whether a derivative can flow from any operand.
  bool has_edges() const { return has_edges_; }

  // The node remembers `kept` as the operand's contents.
  void AddOperand(const Value& operand, Var kept, bool is_differentiable = true);
  Value Finish(Var result) &&;

 private:
  Operation operation_;
  Scope* body_ = nullptr;
  bool has_edges_ = false;
  bool is_tentative_ = true;
};

// A new variable in `body` with the contents of `x`. Derivatives pass through it to `x`. See
// Operation for `is_watched`.
Value NewVariable(const Value& x, Scope* body, bool is_watched = false);

}  // namespace tracejit::ad

#endif  // AD_TAPE_RECORD_H_
