#include "ad/function/varying_slice.h"

#include <atomic>
#include <vector>

namespace tracejit::ad {

Slice VaryingSlice(absl::Span<TapeNode* const> ends,
                   absl::FunctionRef<bool(const TapeNode&)> is_own) {
  const Slice whole(ends, {}, [&](const TapeNode& node) { return !is_own(node); });
  std::vector<bool> may_vary(whole.size());
  for (EntryId id = 0; id < whole.size(); ++id) {
    if (whole[id].is_boundary) continue;
    TapeNode& node = whole[id].node();
    if (node.is_abstract()) node.is_sealed.store(true, std::memory_order_relaxed);
    // The mask of a branch, and what a rule with several outputs holds, may vary though the node
    // does not show it.
    may_vary[id] = node.is_abstract() || node.scope() != nullptr || node.length() != 0 ||
                   node.kind() == Operation::Kind::kHub;
  }
  whole.SpreadForward(may_vary);
  return {ends, {}, [&](const TapeNode& node) {
            const EntryId id = whole.Find(&node);
            return id == kNoEntry || !may_vary[id];
          }};
}

}  // namespace tracejit::ad
