// Symbolic loops of differentiable values.
//
// The tangent of a loop is a loop with more state. Its adjoint is a loop that counts the steps
// down, and gets the state after k steps from a third one. All of these are loops like the first,
// so they can be differentiated in turn, and how states are stored is left to the scheduler.

#ifndef AD_FUNCTION_LOOP_H_
#define AD_FUNCTION_LOOP_H_

#include <vector>

#include "absl/types/span.h"
#include "ad/function/body.h"
#include "ad/tape/value.h"
#include "ir/registry/var.h"
#include "ir/trace/body.h"

namespace tracejit::ad {

class LoopBuilder {
 public:
  // `body` gives the next value of each parameter, and then the condition.
  LoopBuilder(TapedBody body, std::vector<Value> initial);

  // Whether derivatives flow into state number `i` as the loop runs.
  bool is_active(size_t i) const { return active_[i]; }
  // False if there is such a state, and the body cannot be replayed to differentiate it.
  bool is_differentiable() const { return is_differentiable_; }

  // The final state, in which one that the body leaves alone is its initial Value.
  std::vector<Value> Build(const Var& entry_mask, const trace::LoopOptions& options) &&;

 private:
  TapedBody body_;
  BodyFlow flow_;
  std::vector<Value> inputs_;
  std::vector<bool> active_;
  bool any_active_ = false;
  bool is_differentiable_ = true;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_LOOP_H_
