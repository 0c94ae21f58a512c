// The process-wide caches of plans and kernels, both keyed by structure.
//
// A plan has its literals built in. When a program keeps coming back with other values in some of
// them, these become arguments. The least recently used plans go when the cache is full, and
// programs that have come only once get a small share of it. A kernel lives as long as a plan uses
// it.

#ifndef BACKENDS_RUNTIME_PLAN_CACHE_H_
#define BACKENDS_RUNTIME_PLAN_CACHE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "backends/backend.h"
#include "ir/function/program.h"
#include "ir/schedule/plan.h"

namespace tracejit::runtime {

struct LoadedKernel {
  std::shared_ptr<const Kernel> kernel;
  std::shared_ptr<Executable> executable;
  std::array<uint64_t, 2> fingerprint = {};
  bool has_loops = false;
  std::atomic<bool> was_launched = false;
};

// How long a plan took, or 0, and with how many lanes of all widths together.
struct alignas(8) RunTime {
  float ns = 0;
  float lanes = 0;
};

struct LoadedPlan {
  std::shared_ptr<const Program> program;
  schedule::Plan plan;
  std::vector<std::shared_ptr<LoadedKernel>> kernels;  // For each launch; null for a routine.
  std::vector<Bits> baked_values;
  bool is_deterministic = false;  // One of its scatters was traced with Flag::kDeterministic.
  bool is_bounded = false;        // See IsBounded.
  mutable std::atomic<RunTime> last_run = RunTime();
};

// Whether its time and memory follow from its widths, apart from those of its iterations: it has no
// loop, local array or code of the host's.
bool IsBounded(const Program& program);

// `trace_order` is called only if the program has to be scheduled.
std::shared_ptr<const LoadedPlan> GetPlan(const Program& program, const Bindings& bindings,
                                          absl::FunctionRef<std::vector<uint64_t>()> trace_order);

// While one of these lives, the thread's new plans get only a small share of the cache. It is for
// evaluations that cut a graph at an arbitrary point, whose programs may never come back.
class IncidentalPlans {
 public:
  IncidentalPlans();
  IncidentalPlans(const IncidentalPlans&) = delete;
  IncidentalPlans& operator=(const IncidentalPlans&) = delete;
  ~IncidentalPlans();

 private:
  bool saved_;
};

void ClearPlanCache();

struct CacheSizes {
  size_t plans = 0;
  size_t kernels = 0;
};
CacheSizes GetCacheSizes();

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_PLAN_CACHE_H_
