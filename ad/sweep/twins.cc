#include "ad/sweep/twins.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "ad/sweep/rule_numbers.h"
#include "ad/tape/rule.h"
#include "ir/base/routine.h"

namespace tracejit::ad {
namespace {

using Kind = Operation::Kind;

bool IsProduct(const Entry& entry) {
  const Routine* routine =
      entry.kind == Kind::kRule ? RuleOf(*entry.operation)->routine() : nullptr;
  return routine != nullptr && routine->kind == Routine::Kind::kMatmul;
}

bool RepeatsProduct(const Slice& slice, EntryId last) {
  absl::flat_hash_set<std::pair<const Node*, const Node*>> factors;
  for (EntryId id = 0; id <= last; ++id) {
    if (!IsProduct(slice[id])) continue;
    const auto& operands = slice[id].operation->operands;
    if (!factors.emplace(operands[0].var.node(), operands[1].var.node()).second) return true;
  }
  return false;
}

// The number of the entry's rule, or 0 for an op. None unless its derivative follows from its Key.
std::optional<uint32_t> NumberOf(const Entry& entry, RuleNumbers& rules) {
  const TapeNode& node = entry.node();
  // A sum of adjoints could overflow where a factor brings each back into range.
  if (node.type() == Type::kFloat16 || node.scope() != nullptr || node.length() != 0)
    return std::nullopt;
  if (entry.kind == Kind::kElementwise) return 0;
  return entry.kind == Kind::kRule ? rules.Of(*RuleOf(*entry.operation)) : std::nullopt;
}

using Key = absl::InlinedVector<uint64_t, 12>;

Key KeyOf(const Entry& entry, uint32_t rule, absl::Span<const EntryId> sources) {
  const Operation& operation = *entry.operation;
  const auto id_of = [](const Var& var) { return var ? var.id() : 0; };
  Key key = {static_cast<uint64_t>(entry.kind) << 56 | static_cast<uint64_t>(operation.op) << 40 |
                 static_cast<uint64_t>(entry.node().type()) << 32 | entry.node().free_width(),
             rule, id_of(operation.result)};
  for (size_t i = 0; i < sources.size(); ++i) {
    key.push_back(id_of(operation.operands[i].var));
    key.push_back(sources[i]);
  }
  return key;
}

}  // namespace

void Twins::SearchIfProduct(EntryId last) {
  if (!IsProduct(slice_[last])) return;
  std::vector<EntryId>& firsts = firsts_.emplace();
  if (!RepeatsProduct(slice_, last)) return;

  // Nobody reads a derivative that leads only to the variables of a finished transform.
  std::vector<bool> is_read(last + 1);
  absl::flat_hash_map<Key, EntryId> known;
  RuleNumbers rules;
  for (EntryId id = 0; id <= last; ++id) {
    const Entry& entry = slice_[id];
    firsts.push_back(id);
    if (!wanted_[id]) continue;
    absl::InlinedVector<EntryId, 3> sources;
    for (const EntryId source : entry.sources) {
      sources.push_back(source != kNoEntry && is_read[source] ? firsts[source] : kNoEntry);
    }
    if (!entry.has_source_in(wanted_)) {
      const bool is_finished =
          entry.kind == Kind::kLeaf && entry.operation->is_watched && !entry.node().has_values();
      is_read[id] = !is_finished || entry.is_boundary || is_kept_(id);
    } else if (const auto rule = NumberOf(entry, rules); !rule || is_kept_(id)) {
      is_read[id] = true;
    } else if (entry.has_source_in(is_read)) {
      is_read[id] = true;
      firsts[id] = known.try_emplace(KeyOf(entry, *rule, sources), id).first->second;
    }
  }
}

}  // namespace tracejit::ad
