#include "python/ext/runtime/bind.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/container/inlined_vector.h"
#include "array/core/layout.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/devices.h"
#include "backends/disk_cache/disk_cache.h"
#include "backends/registry.h"
#include "backends/runtime/backlog.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/history.h"
#include "backends/runtime/host.h"
#include "ir/base/error.h"
#include "ir/base/origin.h"
#include "ir/base/trace_state.h"
#include "ir/registry/scope.h"
#include "python/ext/casters.h"
#include "python/ext/function.h"
#include "python/ext/hooks.h"
#include "python/ext/pytree.h"
#include "python/ext/runtime/lines.h"
#include "python/ext/runtime/profiling.h"
#include "python/ext/runtime/statistics.h"

namespace tracejit::python {
namespace {

using array::Array;
using py::arg;
using Vars = absl::InlinedVector<Var, 8>;

// JitFlag.SymbolicScope, which reports on the thread and is not stored.
constexpr uint32_t kSymbolicScope = 1U << 19;

Vars VarsOf(absl::string_view call, absl::Span<PyObject* const> trees) {
  Vars vars;
  for (PyObject* tree : trees) {
    VisitSlots(call, tree, [&](Array& slot) { vars.push_back(slot.value.var()); });
  }
  return vars;
}

Object Eval(const Arguments& trees) {
  const bool computed = runtime::Flush(VarsOf(trees.call, trees.named));
  WriteDelayedOutput();
  return NewBool(computed);
}

Object StartEval(const Arguments& trees) {
  runtime::StartFlush(VarsOf(trees.call, trees.named));
  WriteDelayedOutput();
  return None();
}

Object Schedule(const Arguments& trees) {
  bool pending = false;
  for (const Var& var : VarsOf(trees.call, trees.named)) pending |= runtime::Schedule(var);
  return NewBool(pending);
}

void MakeOpaque(const py::args& trees) {
  Vars vars;
  for (PyObject* tree : Rest(trees)) {
    VisitSlots("tracejit.make_opaque()", tree, [&](Array& slot) {
      if (!slot.type().is_jit()) return;
      array::HideValue(slot);
      vars.push_back(slot.value.var());
    });
  }
  runtime::Flush(vars);
}

bool AnySymbolic(PyObject* tree) {
  return std::ranges::any_of(VarsOf("tracejit.any_symbolic()", {tree}),
                             [](const Var& var) { return var.scope() != nullptr; });
}

uint32_t FlagBits(absl::string_view call, PyObject* flag) {
  if (PyLong_Check(flag) == 0)
    Fail(ErrorKind::kType, call, ": expected a JitFlag, not ", Repr(flag), ".");
  return static_cast<uint32_t>(AsInt(flag));
}

bool GetFlag(PyObject* flag) {
  const uint32_t scope = trace_state.scope != nullptr ? kSymbolicScope : 0;
  return ((trace_state.flags | scope) & FlagBits("tracejit.flag()", flag)) != 0;
}

void SetFlag(PyObject* flag, PyObject* value) {
  const uint32_t bits = FlagBits("tracejit.set_flag()", flag) & ~kSymbolicScope;
  trace_state.flags = AsBool(value) ? trace_state.flags | bits : trace_state.flags & ~bits;
}

bool IsAvailable(absl::string_view name) {
  return std::ranges::any_of(kDeviceBackends, [&](BackendId id) {
    return name == Name(id) && WhyUnavailable(id).empty();
  });
}

// Calls `action` for each device that has arrays, without the GIL.
void ForEachDevice(void (Backend::*action)()) {
  runtime::FinishBacklog();
  const runtime::BlockingSection blocking;
  for (const BackendId id : kDeviceBackends) {
    if (HasStarted(id)) (GetBackend(id).*action)();
  }
}

void SetThreadCount(int64_t count) {
  if (count < 0) {
    Fail(ErrorKind::kValue, "tracejit.set_thread_count(): the count is ", count,
         ", but must be 0 or more.");
  }
  cpu::SetThreadCount(static_cast<int>(std::min<int64_t>(count, std::numeric_limits<int>::max())));
}

void BindEvaluation(py::module_& module) {
  Define(
      module.ptr(), "eval(*args)",
      "Computes and stores the arrays in the PyTrees `args`, together with those that were "
      "scheduled and this thread's pending scatters. Constants stay as they are. Returns whether "
      "there was anything to compute.",
      &Eval);
  Define(module.ptr(), "start_eval(*args)",
         "Like `eval`, but it may return before the kernels have run.", &StartEval);
  Define(module.ptr(), "schedule(*args)",
         "Queues the arrays in the PyTrees `args` for this thread's next evaluation, so that they "
         "share its kernels. Returns whether any of them has yet to be computed.",
         &Schedule);
  module.def(
      "make_opaque", &MakeOpaque,
      "Evaluates the arrays in the PyTrees `args` in place, constants too, so that their values "
      "are not built into later kernels.");
  module.def("any_symbolic", &AnySymbolic, arg("arg"), py::pos_only(),
             "Returns whether an array in the PyTree depends on a symbolic loop or branch.");
  module.def(
      "set_output_hook",
      [](PyObject* function) {
        Py_XSETREF(output_hook, function != Py_None ? Py_NewRef(function) : nullptr);
      },
      "Makes evaluations and reads call a function, or nothing if it is None.");
  module.def("flag", &GetFlag, arg("flag"), py::pos_only(),
             "Returns whether a JitFlag is set on this thread.");
  module.def("set_flag", &SetFlag, arg("flag"), arg("value"), py::pos_only(),
             "Sets or clears a JitFlag on this thread.");
  module.def("thread_flags", [] { return trace_state.flags; }, "Returns all flags of this thread.");
}

void BindDevices(py::module_& module) {
  module.def("backend_is_available", &IsAvailable,
             "Whether the backend of that module can be used.");
  module.def(
      "describe_backend",
      [](bool cuda) { return NewString(Describe(cuda ? BackendId::kCuda : BackendId::kCpu)); },
      "What a backend runs on, or else why it cannot be used.");
  module.def("device_count", &cuda::DeviceCount,
             "Returns the number of CUDA devices, which is 0 without a driver.");
  module.def("current_device", &cuda::CurrentDevice,
             "Returns the number of the CUDA device that is in use.");
  module.def("set_device", &cuda::SetDevice, Integer("device"), py::pos_only(),
             py::call_guard<runtime::BlockingSection>(),
             "Chooses the CUDA device for the whole process. Raises RuntimeError while another one "
             "holds arrays.");
  module.def(
      "sync_thread",
      [] {
        WriteDelayedOutput();
        ForEachDevice(&Backend::Synchronize);
      },
      "Waits until all launched work has finished. Only timing needs this: reads wait anyway.");
  module.def("thread_count", &cpu::ThreadCount,
             "Returns the number of threads that share a launch on the CPU, the caller included.");
  module.def(
      "set_thread_count", &SetThreadCount, Integer("count"), py::pos_only(),
      "Sets the number of threads that share a launch on the CPU. With 0 or 1, the caller works "
      "alone. It may be called while other threads are evaluating.");
}

void BindCaches(py::module_& module) {
  module.def(
      "cache_directory",
      [] { return Own(PyUnicode_DecodeFSDefault(DiskCache::Get().directory().c_str())); },
      "Where compiled kernels are kept; empty if they are not.");
  module.def(
      "flush_malloc_cache", [] { ForEachDevice(&Backend::TrimMemory); },
      "Returns to the system the memory kept for reuse.");
  module.def("flush_kernel_cache", &runtime::ClearCaches,
             "Drops the kernels and plans held in memory. The cache on disk stays.");
  module.def("memory_stats", &MemoryStats, "Returns the counters, with one device's memory.");
  module.def("take_history", &TakeHistory, "Returns and forgets the launches.");
  module.def(
      "kernel_history_clear", [] { runtime::TakeHistory(); },
      "Forgets the launches that were recorded so far.");
}

void BindProfiling(py::module_& module) {
  module.def("start_profile", &StartProfile, "Opens this thread's profile, and returns its frame.");
  module.def("stop_profile", &StopProfile, "Closes a profile, and returns what it recorded.");
  module.def("describe_line", &DescribeLine,
             "Returns the file, function and line that a number in a profile stands for.");
  module.def("notes_origins", &NotesOrigins, "Whether this thread is in a profile by line.");
}

}  // namespace

void BindRuntime(PyObject* handle) {
  py::module_ module = AsModule(handle);
  BindEvaluation(module);
  BindDevices(module);
  BindCaches(module);
  BindProfiling(module);
}

}  // namespace tracejit::python
