#include "python/ext/runtime/history.h"

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backends/runtime/history.h"
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

using runtime::HistoryEntry;

constexpr const char* kModes[] = {"Inactive", "Recorded", "Replayed"};

// The name of a member of KernelType.
const char* KernelTypeOf(const HistoryEntry& entry) {
  if (entry.kind == HistoryEntry::Kind::kKernel) return "JIT";
  if (entry.kind == HistoryEntry::Kind::kFill) return "Memset";
  if (entry.kind == HistoryEntry::Kind::kCopy) return "Memcpy";
  switch (entry.routine) {
    case Routine::Kind::kReduce: return "BlockReduce";
    case Routine::Kind::kScan: return "BlockPrefixReduce";
    case Routine::Kind::kArgsort: return "MkPerm";
    case Routine::Kind::kCompress: return "Compress";
    case Routine::Kind::kMatmul: break;
  }
  return "BatchedGemm";
}

Object TakeHistory(const Arguments& /*args*/) {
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
    if (!source) source = NewString(entry.executable->Source());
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

}  // namespace

void BindHistory(PyObject* module) {
  Define(module, "take_history()", "Returns and forgets the launches, with enumerators by name.",
         TakeHistory);
  Define(module, "kernel_history_clear()", "Forgets the launches that were recorded so far.",
         [](const Arguments&) {
           runtime::TakeHistory();
           return None();
         });
}

}  // namespace tracejit::python
