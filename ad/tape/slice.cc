#include "ad/tape/slice.h"

#include <algorithm>
#include <utility>

#include "ir/base/prefetch.h"
#include "ir/base/sort_by_id.h"

namespace tracejit::ad {
namespace {

constexpr size_t kUsualEntries = 32;

uint64_t last_visit = 0;  // Guarded by the tape's lock.

}  // namespace

Slice::Slice(absl::Span<TapeNode* const> ends, absl::Span<TapeNode* const> starts,
             absl::FunctionRef<bool(const TapeNode&)> is_boundary, Holding holding)
    : Slice() {  // So that loans end even if this throws.
  std::vector<std::pair<uint64_t, TapeNode*>> nodes;
  std::vector<Edge> followers;  // Nothing else of ours keeps these alive.
  nodes.reserve(kUsualEntries);
  const Scope* here = trace_state.scope;
  const TapeLock lock;

  const uint64_t follows = ++last_visit;
  TapeNode* first = nullptr;
  for (TapeNode* node : starts) {
    if (node == nullptr || std::exchange(node->visit, follows) == follows) continue;
    nodes.emplace_back(node->id(), node);
    if (first == nullptr || node->id() < first->id()) first = node;
  }
  for (TapeNode* node = first; node != nullptr; node = node->newer(lock)) {
    const auto& operands = node->operation(lock).operands;
    const auto is_reached = [&](const Edge& edge) {
      return edge.node() && edge.node()->visit == follows;
    };
    if (node->visit == follows || std::none_of(operands.begin(), operands.end(), is_reached) ||
        !Scope::Within(here, node->body()) || node->is_sealed.load(std::memory_order_relaxed)) {
      continue;
    }
    followers.emplace_back() = node->TryShare(lock);
    if (followers.back().node() == nullptr) continue;
    node->visit = follows;
    nodes.emplace_back(node->id(), node);
  }

  const uint64_t precedes = ++last_visit;
  absl::InlinedVector<TapeNode*, kUsualEntries> work;
  const auto reach = [&](TapeNode* node) {
    if (node == nullptr || node->visit == precedes) return;
    if (std::exchange(node->visit, precedes) != follows) nodes.emplace_back(node->id(), node);
    if (!is_boundary(*node)) work.push_back(node);
  };
  for (TapeNode* node : ends) reach(node);
  while (!work.empty()) {
    const TapeNode* node = work.back();
    work.pop_back();
    Prefetch(node, -2 * kLookAhead);
    for (const Edge& operand : node->operation(lock).operands) reach(operand.node());
  }

  SortById(nodes);
  entries_.reserve(nodes.size());
  for (EntryId id = 0; id < nodes.size(); ++id) {
    if (id + kLookAhead < nodes.size()) Prefetch(nodes[id + kLookAhead].second);
    TapeNode* node = nodes[id].second;
    Entry& entry = entries_.emplace_back();
    node->visit_index = id;
    entry.self = Edge(Var(), node);
    entry.has_gradient = node->has_gradient(lock);
    entry.is_boundary = is_boundary(*node);
    entry.is_tentative = node->is_tentative();
    if (entry.is_boundary) {
      entry.operation = &copies_.emplace_front();
      continue;
    }
    if (holding == Holding::kBorrow) entry.operation = node->Lend(lock);
    entry.is_lent = entry.operation != nullptr;
    if (!entry.is_lent) entry.operation = &copies_.emplace_front(node->operation(lock));
    entry.kind = entry.operation->kind;
    for (const Edge& operand : entry.operation->operands) {
      const bool is_inside = operand.node() != nullptr && operand.node()->visit >= follows;
      entry.sources.push_back(is_inside ? operand.node()->visit_index : kNoEntry);
    }
  }
}

Slice::~Slice() {
  for (EntryId id = 0; id < size(); ++id) EndLoan(id);
}

void Slice::EndLoan(EntryId id) {
  Entry& entry = entries_[id];
  if (!std::exchange(entry.is_lent, false)) return;
  entry.operation = nullptr;
  entry.node().EndLoan();
}

EntryId Slice::Find(const TapeNode* node) const {
  if (node == nullptr) return kNoEntry;
  const auto found =
      std::partition_point(entries_.begin(), entries_.end(),
                           [&](const Entry& entry) { return entry.node().id() < node->id(); });
  return found != entries_.end() && &found->node() == node ? found - entries_.begin() : kNoEntry;
}

void Slice::SpreadForward(std::vector<bool>& set) const {
  for (EntryId id = 0; id < size(); ++id) {
    for (const EntryId source : entries_[id].sources) {
      if (source != kNoEntry && set[source]) set[id] = true;
    }
  }
}

void Slice::SpreadBackward(std::vector<bool>& set) const {
  for (EntryId id = size(); id-- > 0;) {
    for (const EntryId source : entries_[id].sources) {
      if (source != kNoEntry && set[id]) set[source] = true;
    }
  }
}

std::vector<TapeNode*> NodesOf(absl::Span<const Value> values) {
  std::vector<TapeNode*> nodes;
  nodes.reserve(values.size());
  for (const Value& value : values) nodes.push_back(value.tape());
  return nodes;
}

}  // namespace tracejit::ad
