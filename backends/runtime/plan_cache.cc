#include "backends/runtime/plan_cache.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "backends/registry.h"
#include "backends/runtime/wide_sums.h"
#include "ir/base/short_lock.h"
#include "ir/base/trace_state.h"
#include "ir/function/function.h"
#include "ir/schedule/schedule.h"

namespace tracejit::runtime {
namespace {

constexpr size_t kMostPrograms = 2048;
constexpr size_t kMostSteps = size_t{1} << 21;
// Plans of one program that differ in their literals, before those that differ become arguments.
constexpr size_t kMostVariants = 3;
// Incidental plans are kept up to this many steps in all, but the newest few in any case.
constexpr size_t kMostIncidentalSteps = size_t{1} << 14;
constexpr size_t kLeastIncidentalPrograms = 4;
// The same for programs that have come only once.
constexpr size_t kMostUnprovenSteps = size_t{1} << 17;
constexpr size_t kLeastUnprovenPrograms = 16;
// So many evicted programs are remembered by hash, so that a long cycle of them proves itself too.
constexpr size_t kMostRemembered = 4 * kMostPrograms;

struct Entry {
  size_t hash = 0;
  std::shared_ptr<const Program> program;
  std::vector<bool> changing;
  std::vector<std::shared_ptr<const LoadedPlan>> variants;
  bool is_incidental = trace_state.plans_are_incidental;
  bool has_come_back = false;
};

struct Cache {
  std::list<Entry> entries;  // The most recently used first.
  absl::flat_hash_map<size_t, std::list<Entry>::iterator> by_hash;
  size_t steps = 0;
  absl::flat_hash_set<size_t> remembered;
  absl::flat_hash_map<std::tuple<BackendId, uint64_t, uint64_t>, std::weak_ptr<LoadedKernel>>
      kernels;
  size_t kernels_after_sweep = 0;
};

constinit ShortLock cache_lock;
const bool kForkSafe = HoldAcrossFork<cache_lock>();

Cache& GetCache() {
  static auto* cache = new Cache;
  return *cache;
}

bool Fits(const LoadedPlan& variant, const Bindings& bindings) {
  for (size_t i = 0; i < variant.baked_values.size(); ++i) {
    if (bindings.constants[variant.plan.baked[i]] != variant.baked_values[i]) return false;
  }
  return true;
}

Entry* Find(Cache& cache, size_t hash, const Program& program) {
  const auto found = cache.by_hash.find(hash);
  if (found == cache.by_hash.end() || !(*found->second->program == program)) return nullptr;
  cache.entries.splice(cache.entries.begin(), cache.entries, found->second);
  cache.entries.front().has_come_back = true;
  return &cache.entries.front();
}

std::vector<bool> ChangingLiterals(const Entry& entry, const Bindings& bindings) {
  std::vector<bool> changing = entry.changing;
  if (entry.variants.size() < kMostVariants) return changing;
  for (const auto& variant : entry.variants) {
    for (size_t i = 0; i < variant->baked_values.size(); ++i) {
      const uint32_t constant = variant->plan.baked[i];
      if (bindings.constants[constant] != variant->baked_values[i]) changing[constant] = true;
    }
  }
  return changing;
}

std::shared_ptr<LoadedKernel> Load(BackendId backend, std::shared_ptr<const Kernel> kernel) {
  auto loaded = std::make_shared<LoadedKernel>();
  loaded->fingerprint = Fingerprint(*kernel);
  const std::tuple key(backend, loaded->fingerprint[0], loaded->fingerprint[1]);
  Cache& cache = GetCache();
  std::shared_ptr<LoadedKernel> known;
  {
    const std::lock_guard lock(cache_lock);
    if (const auto found = cache.kernels.find(key); found != cache.kernels.end()) {
      known = found->second.lock();
    }
  }
  if (known != nullptr && *known->kernel == *kernel) return known;

  loaded->has_loops = Contains(*kernel, Op::kRepeat);
  loaded->executable = LoadWithWideSums(GetBackend(backend), kernel);
  loaded->kernel = std::move(kernel);
  const std::lock_guard lock(cache_lock);
  cache.kernels[key] = loaded;
  if (cache.kernels.size() > 2 * cache.kernels_after_sweep + 64) {
    absl::erase_if(cache.kernels, [](const auto& entry) { return entry.second.expired(); });
    cache.kernels_after_sweep = cache.kernels.size();
  }
  return loaded;
}

void Insert(Entry entry) {
  // Freeing code takes the backend's locks, so what is evicted outlives ours.
  std::list<Entry> evicted;
  Cache& cache = GetCache();
  const auto evict = [&](std::list<Entry>::iterator old) {
    if (cache.remembered.size() == kMostRemembered) cache.remembered.clear();
    cache.remembered.insert(old->hash);
    cache.steps -= old->program->size();
    cache.by_hash.erase(old->hash);
    evicted.splice(evicted.end(), cache.entries, old);
  };
  const auto limit = [&](auto is_of_kind, size_t least_programs, size_t most_steps) {
    if (cache.steps <= most_steps) return;
    size_t programs = 0;
    size_t steps = 0;
    for (auto next = cache.entries.begin(); next != cache.entries.end();) {
      const auto current = next++;
      if (!is_of_kind(*current)) continue;
      steps += current->program->size();
      if (++programs > least_programs && steps > most_steps) evict(current);
    }
  };

  const std::lock_guard lock(cache_lock);
  if (const auto found = cache.by_hash.find(entry.hash); found != cache.by_hash.end()) {
    const Entry& old = *found->second;
    if (*old.program == *entry.program && old.changing == entry.changing) {
      entry.variants.insert(entry.variants.end(), old.variants.begin(), old.variants.end());
    }
    evict(found->second);
  }
  entry.has_come_back = cache.remembered.contains(entry.hash);
  cache.by_hash.reserve(cache.by_hash.size() + 1);  // So that nothing fails halfway.
  cache.entries.push_front(std::move(entry));
  cache.steps += cache.entries.front().program->size();
  cache.by_hash[cache.entries.front().hash] = cache.entries.begin();
  while (cache.entries.size() > kMostPrograms ||
         (cache.steps > kMostSteps && cache.entries.size() > 1)) {
    evict(std::prev(cache.entries.end()));
  }
  limit([](const Entry& each) { return !each.has_come_back; }, kLeastUnprovenPrograms,
        kMostUnprovenSteps);
  if (!trace_state.plans_are_incidental) return;
  limit([](const Entry& each) { return each.is_incidental; }, kLeastIncidentalPrograms,
        kMostIncidentalSteps);
}

}  // namespace

bool IsBounded(const Program& program) {
  const auto is_bounded = [](const Step& step) {
    return step.op != Op::kLoop && step.op != Op::kExternal && step.length == 0;
  };
  absl::flat_hash_set<const Function*> seen;
  for (std::vector work = {&program}; !work.empty();) {
    const Program& next = *work.back();
    work.pop_back();
    if (!std::ranges::all_of(next.steps, is_bounded)) return false;
    for (const auto& function : next.functions) {
      if (seen.insert(function.get()).second) work.push_back(&function->body());
    }
  }
  return true;
}

std::shared_ptr<const LoadedPlan> GetPlan(const Program& program, const Bindings& bindings,
                                          absl::FunctionRef<std::vector<uint64_t>()> trace_order) {
  const size_t hash =
      HashOf(program) + (program.origins.empty() ? 0 : absl::HashOf(program.origins));
  schedule::ScheduleOptions options;
  std::shared_ptr<const Program> known;
  {
    const std::lock_guard lock(cache_lock);
    if (const Entry* entry = Find(GetCache(), hash, program)) {
      for (const auto& variant : entry->variants) {
        if (Fits(*variant, bindings)) return variant;
      }
      options.changing = ChangingLiterals(*entry, bindings);
      known = entry->program;
    }
  }

  const std::vector<uint64_t> order = trace_order();
  options.constants = bindings.constants;
  options.changing.resize(bindings.constants.size());
  options.trace_order = order;
  options.scratch_budget = GetBackend(program.backend).scratch_budget();
  auto loaded = std::make_shared<LoadedPlan>();
  loaded->program = known != nullptr ? std::move(known) : std::make_shared<Program>(program);
  loaded->is_bounded = IsBounded(program);
  static const bool kDumps = std::getenv("TRACEJIT_DUMP_PASSES") != nullptr;
  std::string dump;
  if (kDumps) options.dump = &dump;
  loaded->plan = schedule::Schedule(program, options);
  if (kDumps) std::fputs(dump.c_str(), stderr);
  loaded->is_deterministic = std::ranges::any_of(program.steps, IsOrderedScatter) ||
                             std::ranges::any_of(program.functions, &Function::is_deterministic);
  for (const uint32_t constant : loaded->plan.baked) {
    loaded->baked_values.push_back(bindings.constants[constant]);
  }
  for (schedule::PlannedLaunch& launch : loaded->plan.launches) {
    loaded->kernels.push_back(launch.kernel ? Load(program.backend, launch.kernel) : nullptr);
    if (launch.kernel) launch.kernel = loaded->kernels.back()->kernel;
  }
  Insert({hash, loaded->program, std::move(options.changing), {loaded}});
  return loaded;
}

IncidentalPlans::IncidentalPlans()
    : saved_(std::exchange(trace_state.plans_are_incidental, true)) {}
IncidentalPlans::~IncidentalPlans() { trace_state.plans_are_incidental = saved_; }

void ClearPlanCache() {
  Cache old;
  const std::lock_guard lock(cache_lock);
  std::swap(old, GetCache());
}

CacheSizes GetCacheSizes() {
  const std::lock_guard lock(cache_lock);
  const Cache& cache = GetCache();
  CacheSizes sizes;
  for (const Entry& entry : cache.entries) sizes.plans += entry.variants.size();
  for (const auto& [key, kernel] : cache.kernels) sizes.kernels += kernel.expired() ? 0 : 1;
  return sizes;
}

}  // namespace tracejit::runtime
