#include "python/ext/runtime/statistics.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ad/tape/tape.h"
#include "backends/registry.h"
#include "backends/runtime/backlog.h"
#include "backends/runtime/host.h"
#include "backends/runtime/plan_cache.h"
#include "ir/registry/graph.h"
#include "ir/trace/formula_cache.h"

namespace tracejit::python {
namespace {

using runtime::HistoryEntry;

constexpr const char* kModes[] = {"Inactive", "Recorded", "Replayed"};

// A function that gives the listing. It keeps the kernel alive, which is far smaller.
Object ListerOf(const std::shared_ptr<Executable>& executable) {
  using Owner = std::shared_ptr<Executable>;
  static constexpr auto kOwnerOf = [](PyObject* capsule) {
    return static_cast<Owner*>(PyCapsule_GetPointer(capsule, nullptr));
  };
  static constexpr auto kList = [](PyObject* capsule, PyObject* /*unused*/) {
    return Guard([&] {
      const Executable& kernel = **kOwnerOf(capsule);
      std::string text;
      {
        const runtime::BlockingSection blocking;
        text = kernel.Source();
      }
      return NewString(text);
    });
  };
  static PyMethodDef method = {"listing", kList, METH_NOARGS, nullptr};
  auto owner = std::make_unique<Owner>(executable);
  const Object capsule =
      Own(PyCapsule_New(owner.get(), nullptr, [](PyObject* self) { delete kOwnerOf(self); }));
  std::ignore = owner.release();
  return Own(PyCFunction_New(&method, capsule.get()));
}

}  // namespace

const char* KernelTypeOf(const HistoryEntry& entry) {
  if (entry.kind == HistoryEntry::Kind::kKernel) return "JIT";
  if (entry.kind == HistoryEntry::Kind::kFill) return "Memset";
  if (entry.kind == HistoryEntry::Kind::kCopy) return "Memcpy";
  switch (entry.routine) {
    case Routine::Kind::kReduce: return "BlockReduce";
    case Routine::Kind::kScan: return "BlockPrefixReduce";
    case Routine::Kind::kArgsort: return "MkPerm";
    case Routine::Kind::kCompress: return "Compress";
    case Routine::Kind::kMatmul: return "BatchedGemm";
    default: return "LLVMHostFunc";
  }
}

Object TakeHistory() {
  const std::vector<HistoryEntry> entries = runtime::TakeHistory();
  absl::flat_hash_map<const Executable*, Object> sources;
  std::vector<Object> launches;
  for (const HistoryEntry& entry : entries) {
    PyObject* launch = launches.emplace_back(Own(PyDict_New())).get();
    const auto set = [&](const char* key, const Object& value) {
      Check(PyDict_SetItemString(launch, key, value.get()));
    };
    set("backend", NewString(entry.backend == BackendId::kCuda ? "CUDA" : "LLVM"));
    set("type", NewString(KernelTypeOf(entry)));
    set("recording_mode", NewString(kModes[static_cast<int>(entry.mode)]));
    set("size", NewInt(entry.width));
    set("input_count", NewInt(entry.input_count));
    set("output_count", NewInt(entry.output_count));
    set("execution_time", NewFloat(entry.execution_ms));
    if (entry.kind != HistoryEntry::Kind::kKernel) continue;

    Object& source = sources[entry.executable.get()];
    if (!source) source = ListerOf(entry.executable);
    set("ir", source);
    set("hash", NewString(entry.hash));
    set("operation_count", NewInt(entry.operation_count));
    set("uses_optix", NewBool(false));
    set("cache_hit", NewBool(entry.cache_hit));
    set("cache_disk", NewBool(entry.report.from_disk));
    set("interpreted", NewBool(entry.report.interpreted));
    set("codegen_time", NewFloat(entry.report.codegen_ms));
    set("backend_time", NewFloat(entry.report.compile_ms));
  }
  return NewList(launches);
}

Object MemoryStats(bool of_cuda) {
  trace::ForgetFormulas();
  runtime::FinishBacklog();
  const Backend::MemoryUse memory =
      GetBackend(of_cuda ? BackendId::kCuda : BackendId::kCpu).memory_use();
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

}  // namespace tracejit::python
