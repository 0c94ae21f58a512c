// Sorts nodes by their ids, in linear time if those lie close together.

#ifndef IR_BASE_SORT_BY_ID_H_
#define IR_BASE_SORT_BY_ID_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tracejit {

// The ids must differ.
template <typename T>
void SortById(std::vector<std::pair<uint64_t, T*>>& nodes) {
  constexpr size_t kFewNodes = 64;
  constexpr size_t kMostSpread = 8;
  if (nodes.size() <= kFewNodes) return std::sort(nodes.begin(), nodes.end());
  uint64_t first = ~uint64_t{0};
  uint64_t last = 0;
  for (const auto& [id, node] : nodes) {
    first = std::min(first, id);
    last = std::max(last, id);
  }
  std::vector<T*> recent(std::min<uint64_t>(last - first + 1, kMostSpread * nodes.size()));
  first = last + 1 - recent.size();
  std::erase_if(nodes, [&](const auto& entry) {
    if (entry.first >= first) recent[entry.first - first] = entry.second;
    return entry.first >= first;
  });
  std::ranges::sort(nodes);
  for (size_t i = 0; i < recent.size(); ++i) {
    if (recent[i] != nullptr) nodes.emplace_back(first + i, recent[i]);
  }
}

}  // namespace tracejit

#endif  // IR_BASE_SORT_BY_ID_H_
