#include "ad/function/closable_rule.h"

#include <utility>

namespace tracejit::ad {

bool CloseRule(Entry& entry) {
  const auto* open = dynamic_cast<const ClosableRule*>(entry.operation->rule.get());
  std::optional<ClosedRule> closed = open != nullptr ? open->Close() : std::nullopt;
  if (!closed) return false;
  for (Var& capture : closed->captures)
    entry.operation->operands.emplace_back(std::move(capture), nullptr);
  entry.sources.resize(entry.operation->operands.size(), kNoEntry);
  for (size_t i = 0; i < entry.sources.size(); ++i) {
    if (closed->rule->use_of(i) == Use::kNone) entry.sources[i] = kNoEntry;
  }
  entry.operation->rule = std::move(closed->rule);
  return true;
}

}  // namespace tracejit::ad
