#include "python/ext/runtime/devices.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/devices.h"
#include "backends/disk_cache/disk_cache.h"
#include "backends/registry.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/host.h"
#include "ir/base/error.h"
#include "python/ext/function.h"
#include "python/ext/hooks.h"

namespace tracejit::python {
namespace {

// Calls `action` for each device that has arrays, without the GIL.
void ForEachDevice(void (Backend::*action)()) {
  const runtime::BlockingSection blocking;
  for (const BackendId id : kDeviceBackends) {
    if (HasStarted(id)) (GetBackend(id).*action)();
  }
}

}  // namespace

void BindDevices(PyObject* module) {
  Define(module, "backend_is_available(name)", "Whether the backend of that module can be used.",
         [](const Arguments& args) {
           for (const BackendId id : kDeviceBackends) {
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
           return NewString(Describe(AsBool(args[0]) ? BackendId::kCuda : BackendId::kCpu));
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

}  // namespace tracejit::python
