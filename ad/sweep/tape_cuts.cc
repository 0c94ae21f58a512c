#include "ad/sweep/tape_cuts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ad/tape/rule.h"
#include "ir/base/prefetch.h"
#include "ir/schedule/cuts.h"

namespace tracejit::ad {
namespace {

// Whether the entry reads that operand as a whole array. A rule that is not of one lane may.
bool Awaits(const Entry& entry, size_t operand) {
  if (entry.kind == Operation::Kind::kElementwise) return false;
  const Rule* rule = RuleOf(*entry.operation);
  if (rule == nullptr) return false;
  return rule->variant() ? rule->use_of(operand) == Use::kRead : rule->use_of(0) != Use::kWrite;
}

}  // namespace

std::vector<EntryId> FindCuts(const Slice& slice) {
  schedule::CutFinder finder(slice.size());
  std::vector<EntryId> last_users(slice.size());
  std::vector<int64_t> bytes(slice.size());  // Negative if it cannot be stored.
  for (EntryId id = 0; id < slice.size(); ++id) {
    if (id + kLookAhead < slice.size()) Prefetch(&slice[id + kLookAhead].node());
    const Entry& entry = slice[id];
    finder.Add(id);
    for (size_t i = 0; i < entry.sources.size(); ++i) {
      const EntryId source = entry.sources[i];
      if (source == kNoEntry) continue;
      last_users[source] = id;
      finder.AddOperand(id, source, Awaits(entry, i));
    }
    const TapeNode& node = entry.node();
    const size_t size =
        size_t{node.free_width()} * std::max(node.length(), 1U) * SizeOf(node.type());
    bytes[id] = node.scope() == nullptr ? static_cast<int64_t>(size) : -1;
  }
  for (EntryId id = 0; id < slice.size(); ++id) {
    finder.AddLifetime(id, last_users[id], bytes[id] < 0 ? std::nullopt : std::optional(bytes[id]));
  }
  return std::move(finder).Find(/*is_complete=*/true);
}

}  // namespace tracejit::ad
