// Rules that hold no arrays, so that they serve any inputs of the same kind.

#ifndef AD_TAPE_PLAIN_RULE_H_
#define AD_TAPE_PLAIN_RULE_H_

#include "ad/tape/rule.h"

namespace tracejit::ad {

// It holds no width either, unless that is pinned (ir/registry/width.h). A rule with a variant()
// need not say so.
class PlainRule : public Rule {};

}  // namespace tracejit::ad

#endif  // AD_TAPE_PLAIN_RULE_H_
