// Evaluation and settings.

#include <cstdint>
#include <vector>

#include "ad/tape/vars_of.h"
#include "array/core/layout.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/registry.h"
#include "backends/runtime/eval.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/error.h"
#include "ir/base/trace_state.h"

namespace tracejit::capi {
namespace {

void MakeOpaque(Call, const Arrays& arrays) {
  for (const ArrayRef& array : arrays) {
    if (array->type().is_jit()) ForEachLeaf(*array, array::HideValue);
  }
  runtime::Flush(ad::VarsOf(ValuesOf(arrays)));
}

void SetThreadCount(Call call, int count) {
  if (count < 0) Fail(ErrorKind::kValue, call, ": the count must be 0 or more, not ", count, ".");
  cpu::SetThreadCount(count);
}

}  // namespace

void DefineRuntime() {
  Define("eval", [](Call, const Arrays& arrays) { runtime::Flush(ad::VarsOf(ValuesOf(arrays))); });
  Define("schedule", [](Call, const Arrays& arrays) {
    for (const ad::Value& value : ValuesOf(arrays)) runtime::Schedule(value.var());
  });
  Define<MakeOpaque>("make_opaque");
  Define("flag", [](Call, uint32_t bit) { return (trace_state.flags & bit) != 0; });
  Define("set_flag", [](Call, uint32_t bit, bool value) {
    trace_state.flags = value ? trace_state.flags | bit : trace_state.flags & ~bit;
  });
  Define("has_backend", [](Call, BackendId backend) { return WhyUnavailable(backend).empty(); });
  Define("thread_count", [](Call) -> int64_t { return cpu::ThreadCount(); });
  Define<SetThreadCount>("set_thread_count");
}

}  // namespace tracejit::capi
