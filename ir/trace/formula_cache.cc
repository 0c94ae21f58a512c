#include "ir/trace/formula_cache.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/base/origin.h"
#include "ir/base/per_thread.h"
#include "ir/base/trace_state.h"
#include "ir/registry/graph.h"

namespace tracejit::trace {
namespace {

constexpr size_t kMostEntries = 1024;

struct Entry {
  // A formula over an evaluated one is no longer seen as a shift, so an evaluation outdates all.
  uint64_t evaluated_formulas = 0;
  // With their ids. The memory of a node is never returned, and its id never comes again.
  absl::InlinedVector<std::pair<Node*, uint64_t>, 4> nodes;
};

struct Cache {
  absl::flat_hash_map<FormulaKey, Entry> entries;
};

bool Share(const Entry& entry, Formulas& formulas) {
  formulas.resize(entry.nodes.size());
  Graph graph;
  const auto is_alive = [](const auto& known) { return known.first->id == known.second; };
  if (entry.evaluated_formulas != graph.evaluated_formulas() ||
      !std::ranges::all_of(entry.nodes, is_alive)) {
    return false;
  }
  for (size_t i = 0; i < formulas.size(); ++i) formulas[i] = graph.Share(entry.nodes[i].first);
  return true;
}

}  // namespace

Formulas FindOrTrace(FormulaKind kind, BackendId backend, FormulaKey key,
                     absl::FunctionRef<Formulas()> trace) {
  // Frozen functions and profiles need to see each operation.
  if (trace_state.observer != nullptr || NotesOrigins()) return trace();
  key.push_back(int64_t{trace_state.flags} << 16 | static_cast<int64_t>(kind) << 8 |
                static_cast<int64_t>(backend));
  auto& entries = PerThread<Cache>::Get().entries;
  Formulas formulas;
  if (const auto known = entries.find(key); known != entries.end()) {
    if (Share(known->second, formulas)) return formulas;
  }
  Entry entry = {.evaluated_formulas = Graph().evaluated_formulas(), .nodes = {}};
  formulas = trace();
  for (const Var& formula : formulas) entry.nodes.emplace_back(formula.node(), formula.id());
  if (entries.size() == kMostEntries) entries.clear();
  entries.insert_or_assign(std::move(key), std::move(entry));
  return formulas;
}

}  // namespace tracejit::trace
