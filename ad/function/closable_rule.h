// Rules that hold on to traced values, and can trade them for further inputs.

#ifndef AD_FUNCTION_CLOSABLE_RULE_H_
#define AD_FUNCTION_CLOSABLE_RULE_H_

#include <optional>
#include <vector>

#include "ad/tape/rule.h"
#include "ad/tape/slice.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// A rule that can be a part of a function.
struct ClosedRule {
  Ref<Rule> rule;
  std::vector<Var> captures;  // It takes these after the inputs of the open one.
};

class ClosableRule : public Rule {
 public:
  // Nothing if its code is no function of one lane.
  virtual std::optional<ClosedRule> Close() const = 0;
};

// Gives the entry the closed form of its rule, if that has one.
bool CloseRule(Entry& entry);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_CLOSABLE_RULE_H_
