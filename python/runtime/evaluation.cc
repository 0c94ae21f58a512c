#include "python/runtime/evaluation.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/container/inlined_vector.h"
#include "array/array.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/devices.h"
#include "backends/disk_cache/disk_cache.h"
#include "backends/registry.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/host.h"
#include "backends/runtime/transfer.h"
#include "ir/error.h"
#include "ir/flags.h"
#include "ir/registry/scope.h"
#include "ir/registry/var.h"
#include "python/function.h"
#include "python/hooks.h"
#include "python/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using Vars = absl::InlinedVector<Var, 8>;

// JitFlag.SymbolicScope, which reports on the thread and is not stored.
constexpr uint32_t kSymbolicScope = 1U << 19;

Vars VarsOf(const Arguments& args) {
  Vars vars;
  for (PyObject* tree : args.rest) {
    VisitSlots(args.call, tree, [&](Array& slot) { vars.push_back(slot.value.var()); });
  }
  return vars;
}

Object Eval(const Arguments& args) {
  const bool computed = runtime::Flush(VarsOf(args));
  WriteDelayedOutput();
  return NewBool(computed);
}

Object MakeOpaque(const Arguments& args) {
  Vars vars;
  for (PyObject* tree : args.rest) {
    VisitSlots(args.call, tree, [&](Array& slot) {
      if (!slot.type().is_jit()) return;
      const ad::Value value = slot.value;
      vars.push_back(runtime::Opaque(value.var()));
      slot.value = ad::Value(vars.back(), value.tape());
    });
  }
  runtime::Flush(vars);
  return None();
}

uint32_t FlagBits(const Arguments& args) {
  if (PyLong_Check(args[0]) == 0) {
    Fail(ErrorKind::kType, args.call, ": expected a JitFlag, not ", Repr(args[0]), ".");
  }
  return static_cast<uint32_t>(AsInt(args[0]));
}

// Calls `action` for each device that has arrays, without the GIL.
void ForEachDevice(void (Backend::*action)()) {
  const runtime::BlockingSection blocking;
  (GetBackend(BackendId::kCpu).*action)();
  if (cuda::StartedWorkshop() != nullptr) (GetBackend(BackendId::kCuda).*action)();
}

void BindVariables(PyObject* module) {
  Define(
      module, "eval(*args)",
      "Computes and stores the arrays in the PyTrees `args`, together with those that were "
      "scheduled and this thread's pending scatters. Constants stay as they are. Returns whether "
      "there was anything to compute.",
      Eval);
  Define(module, "set_output_hook(function, /)",
         "Makes evaluations and reads call `function`, or nothing if it is None.",
         [](const Arguments& args) {
           Py_XSETREF(output_hook, args.Given(0) ? Py_NewRef(args[0]) : nullptr);
           return None();
         });
  Define(module, "schedule(*args)",
         "Queues the arrays in the PyTrees `args` for this thread's next evaluation, so that they "
         "share its kernels. Returns whether any of them has yet to be computed.",
         [](const Arguments& args) {
           bool pending = false;
           for (const Var& var : VarsOf(args)) pending |= runtime::Schedule(var);
           return NewBool(pending);
         });
  Define(module, "make_opaque(*args)",
         "Evaluates the arrays in the PyTrees `args` in place, constants too, so that their values "
         "are not built into later kernels.",
         MakeOpaque);
  Define(module, "any_symbolic(arg, /)",
         "Returns whether an array in the PyTree depends on a symbolic loop or branch.",
         [](const Arguments& args) {
           bool symbolic = false;
           VisitSlots(args.call, args[0],
                      [&](Array& slot) { symbolic |= slot.value.var().scope() != nullptr; });
           return NewBool(symbolic);
         });
}

void BindFlags(PyObject* module) {
  Define(module, "flag(flag, /)", "Returns whether a JitFlag is set on this thread.",
         [](const Arguments& args) {
           const uint32_t scope = trace_context.scope != nullptr ? kSymbolicScope : 0;
           return NewBool(((thread_flags | scope) & FlagBits(args)) != 0);
         });
  Define(module, "set_flag(flag, value, /)", "Sets or clears a JitFlag on this thread.",
         [](const Arguments& args) {
           const uint32_t bits = FlagBits(args) & ~kSymbolicScope;
           thread_flags = AsBool(args[1]) ? thread_flags | bits : thread_flags & ~bits;
           return None();
         });
  Define(module, "thread_flags()", "Returns all flags of this thread.",
         [](const Arguments&) { return NewInt(thread_flags); });
}

void BindDevices(PyObject* module) {
  Define(module, "backend_is_available(name)", "Whether the backend of that module can be used.",
         [](const Arguments& args) {
           for (const BackendId id : {BackendId::kCpu, BackendId::kCuda}) {
             if (AsString(args[0]) == Name(id)) return NewBool(WhyUnavailable(id).empty());
           }
           return NewBool(false);
         });
  Define(module, "cache_directory()", "Where compiled kernels are kept; empty if they are not.",
         [](const Arguments&) {
           return Own(PyUnicode_DecodeFSDefault(DiskCache::Get().directory().c_str()));
         });
  Define(module, "describe_backend(cuda)", "What a backend runs on, or else why it cannot be used.",
         [](const Arguments& args) {
           if (!AsBool(args[0])) return NewString(cpu::DescribeHost());
           const std::string& problem = cuda::WhyUnavailable();
           return NewString(problem.empty() ? cuda::DescribeDevice() : problem);
         });
  Define(module, "device_count()",
         "Returns the number of CUDA devices, which is 0 without a driver.",
         [](const Arguments&) { return NewInt(cuda::DeviceCount()); });
  Define(module, "current_device()", "Returns the number of the CUDA device that is in use.",
         [](const Arguments&) { return NewInt(cuda::CurrentDevice()); });
  Define(module, "set_device(device, /)",
         "Chooses the CUDA device for the whole process. Raises RuntimeError while another one "
         "holds arrays.",
         [](const Arguments& args) {
           const int64_t device = AsInt(args[0]);
           {
             const runtime::BlockingSection blocking;
             cuda::SetDevice(device);
           }
           return None();
         });
  Define(module, "sync_thread()",
         "Waits until all launched work has finished. Only timing needs this: reads wait anyway.",
         [](const Arguments&) {
           WriteDelayedOutput();
           ForEachDevice(&Backend::Synchronize);
           return None();
         });
  Define(module, "flush_malloc_cache()", "Returns to the system the memory kept for reuse.",
         [](const Arguments&) {
           ForEachDevice(&Backend::TrimMemory);
           return None();
         });
  Define(module, "flush_kernel_cache()",
         "Drops the kernels and plans held in memory. The cache on disk stays.",
         [](const Arguments&) {
           runtime::ClearCaches();
           return None();
         });
  Define(module, "thread_count()",
         "Returns the number of threads that share a launch on the CPU, the caller included.",
         [](const Arguments&) { return NewInt(cpu::ThreadCount()); });
  Define(module, "set_thread_count(count, /)",
         "Sets the number of threads that share a launch on the CPU. With 0 or 1, the caller works "
         "alone. It may be called while other threads are evaluating.",
         [](const Arguments& args) {
           const int64_t count = AsInt(args[0]);
           if (count < 0) {
             Fail(ErrorKind::kValue, args.call, ": the count is ", count,
                  ", but must be 0 or more.");
           }
           cpu::SetThreadCount(
               static_cast<int>(std::min<int64_t>(count, std::numeric_limits<int>::max())));
           return None();
         });
}

}  // namespace

void BindEvaluation(PyObject* module) {
  BindVariables(module);
  BindFlags(module);
  BindDevices(module);
}

}  // namespace tracejit::python
