// Lets the derivative of a loop be a part of a function.
//
// A loop's rule shares the nodes of its body, which refer to what the body captured in one call. So
// the body is outlined, and whenever the rule is applied, it is recorded again around other
// captures.

#ifndef AD_FUNCTION_CLOSED_BODY_H_
#define AD_FUNCTION_CLOSED_BODY_H_

#include <optional>

#include "ad/function/body.h"
#include "ad/function/closable_rule.h"
#include "ir/registry/node.h"

namespace tracejit::ad {

// Makes the open rule. Its inputs are those of `flow`, and then any that have no derivative.
using MakeBodyRule = Ref<Rule> (*)(TapedBody body, BodyFlow flow, LoopHint hint);

// `loop` is empty if the body is applied just once.
std::optional<ClosedRule> CloseBodyRule(const TapedBody& body, const BodyFlow& flow,
                                        MakeBodyRule make, std::optional<LoopHint> loop);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_CLOSED_BODY_H_
