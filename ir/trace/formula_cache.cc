#include "ir/trace/formula_cache.h"

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/base/origin.h"
#include "ir/base/short_lock.h"
#include "ir/base/trace_state.h"
#include "ir/registry/graph.h"

namespace tracejit::trace {
namespace {

constexpr size_t kMostEntries = 1024;

using Entries = absl::flat_hash_map<FormulaKey, Formulas>;

// No last handle may be dropped under this lock, since that takes the graph's.
constinit ShortLock cache_lock;
const bool kForkSafe = HoldAcrossFork<cache_lock>();
constinit Entries* entries = nullptr;
constinit std::atomic<uint64_t> evaluations_seen = 0;

// Gives false if the cache is full.
bool Add(FormulaKey key, const Formulas& formulas) {
  const std::lock_guard lock(cache_lock);
  if (entries == nullptr) entries = new Entries;
  entries->try_emplace(std::move(key), formulas);
  return entries->size() < kMostEntries;
}

}  // namespace

Formulas FindOrTrace(FormulaKind kind, BackendId backend, FormulaKey key,
                     absl::FunctionRef<Formulas()> trace) {
  // Frozen functions and profiles need to see each operation.
  if (trace_state.observer != nullptr || NotesOrigins()) return trace();
  key.push_back(int64_t{trace_state.flags} << 16 | static_cast<int64_t>(kind) << 8 |
                static_cast<int64_t>(backend));
  if (const std::lock_guard lock(cache_lock); entries != nullptr) {
    if (const auto known = entries->find(key); known != entries->end()) return known->second;
  }
  const uint64_t evaluations = Graph().evaluated_formulas();
  Formulas formulas = trace();
  // Another thread may have evaluated one of their nodes meanwhile.
  if (!Add(std::move(key), formulas) || evaluations != Graph().evaluated_formulas())
    ForgetFormulas();
  return formulas;
}

void ForgetEvaluatedFormulas() {
  const uint64_t evaluations = Graph().evaluated_formulas();
  if (evaluations_seen.load(std::memory_order_relaxed) == evaluations) return;
  evaluations_seen.store(evaluations, std::memory_order_relaxed);
  ForgetFormulas();
}

void ForgetFormulas() {
  std::unique_ptr<Entries> old;
  const std::lock_guard lock(cache_lock);
  old.reset(std::exchange(entries, nullptr));
}

}  // namespace tracejit::trace
