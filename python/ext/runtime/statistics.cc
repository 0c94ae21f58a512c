#include "python/ext/runtime/statistics.h"

#include <cstddef>
#include <cstdint>

#include "ad/tape/tape.h"
#include "backends/registry.h"
#include "backends/runtime/plan_cache.h"
#include "ir/registry/graph.h"
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

Object MemoryStats(const Arguments& args) {
  const BackendId backend = AsBool(args[0]) ? BackendId::kCuda : BackendId::kCpu;
  const Backend::MemoryUse memory = GetBackend(backend).memory_use();
  const runtime::CacheSizes caches = runtime::GetCacheSizes();
  const size_t variables = Graph().live_count();

  Object stats = Own(PyDict_New());
  const auto set = [&](const char* key, size_t count) {
    Check(PyDict_SetItemString(stats.get(), key, NewInt(static_cast<int64_t>(count)).get()));
  };
  set("variables", variables);
  set("tape_nodes", ad::TapeNode::LiveCount());
  set("plans", caches.plans);
  set("kernels", caches.kernels);
  set("buffers", memory.buffers);
  set("buffer_bytes", memory.live_bytes);
  set("cached_bytes", memory.cached_bytes);
  set("code_bytes", memory.code_bytes);
  return stats;
}

}  // namespace

void BindStatistics(PyObject* module) {
  Define(module, "memory_stats(of_cuda, /)", "Returns the counters, with one device's memory.",
         MemoryStats);
}

}  // namespace tracejit::python
