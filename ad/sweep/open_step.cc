#include "ad/sweep/open_step.h"

#include "ir/base/error.h"
#include "ir/trace/placeholder.h"

namespace tracejit::ad {
namespace {

thread_local const OpenStep* innermost = nullptr;

}  // namespace

OpenStep::OpenStep(uint64_t first_node, bool repeats)
    : outer_(innermost), first_node_(first_node), repeats_(repeats || Repeats()) {
  innermost = this;
}

OpenStep::~OpenStep() { innermost = outer_; }

bool OpenStep::Repeats() { return innermost != nullptr && innermost->repeats_; }

void OpenStep::CheckAccumulation(const TapeNode& node) {
  if (innermost == nullptr || node.id() >= innermost->first_node_) return;
  if (!innermost->repeats_) trace::RefuseToEvaluate();
  Fail(ErrorKind::kRuntime,
       "tracejit.accum_grad(): a scan's step cannot add to the gradient of a variable from outside "
       "it. Sum the terms in the carry, and add the sum afterwards.");
}

}  // namespace tracejit::ad
