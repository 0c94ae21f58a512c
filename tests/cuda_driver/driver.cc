#include "tests/cuda_driver/driver.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <new>
#include <string_view>

namespace cuda_stand_in {
namespace {

std::mutex mutex;
std::atomic<bool> ever_initialized = false;
// As with the real driver, a child cannot use or initialise what its parent initialised.
bool forked = false;
thread_local bool inside_call = false;

// While any thread captures in the global mode, as PyTorch does, no thread may make these calls.
constexpr std::string_view kUnsafeCalls[] = {
    "cuEventQuery",   "cuEventSynchronize", "cuMemAlloc",    "cuMemFree",          "cuMemFreeHost",
    "cuMemHostAlloc", "cuMemPoolTrimTo",    "cuStreamQuery", "cuStreamSynchronize"};

void CheckCaptures(Driver& driver, std::string_view function) {
  if (std::ranges::count(kUnsafeCalls, function) == 0) return;
  for (Context& context : driver.contexts) {
    if (context.InvalidateCaptures([](const Stream& stream) { return stream.captures_globally; })) {
      Fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the call is unsafe during a capture");
    }
  }
}

}  // namespace

uintptr_t NewHandleValue() {
  static uintptr_t last = 0x1000;
  return last += 16;
}

ContextStack& ThreadContexts() {
  thread_local ContextStack stack;
  return stack;
}

Driver::Driver() {
  for (int device = 0; device < kMaxDevices; ++device) contexts[device].device = device;
  pthread_atfork(nullptr, nullptr, [] { forked = ever_initialized; });
}

Context& Driver::ContextOf(CUdevice device) {
  if (device < 0 || device >= DeviceCount()) Fail(CUDA_ERROR_INVALID_DEVICE, "no device ", device);
  return contexts[device];
}

Context& Driver::CurrentContext() {
  Context* context = ThreadContexts().top();
  if (context == nullptr) Fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  if (context->retain_count == 0) Fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was released");
  context->CheckHealthy();
  return *context;
}

Stream& Driver::StreamOf(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return CurrentContext().legacy_stream();
  if (handle == CU_STREAM_PER_THREAD) return CurrentContext().PerThreadStream();
  Stream& stream = *streams.Get(handle);
  stream.context->CheckHealthy();
  return stream;
}

void Driver::Wait(const Marker& marker, const Context& context) {
  marker.Complete();
  memory.TrimToThresholds();
  context.CheckHealthy();
}

void Driver::WaitForAll(Context& context) {
  context.CompleteAll();
  Wait({}, context);
}

CUresult Enter(const char* name, absl::FunctionRef<void(Driver&)> body, bool needs_init) {
  if (forked) return CUDA_ERROR_NOT_INITIALIZED;
  if (inside_call) return CUDA_ERROR_NOT_PERMITTED;  // From a callback.
  static Driver& driver = *new Driver;
  const std::lock_guard lock(mutex);
  inside_call = true;
  CUresult result = CUDA_SUCCESS;
  try {
    const std::string_view versioned = name;
    const std::string_view function = versioned.substr(0, versioned.find('_'));
    result = InjectedFailure(function);
    if (!function.starts_with("cuStandIn")) ++driver.call_counts[std::string(function)];
    if (needs_init && !driver.initialized) Fail(CUDA_ERROR_NOT_INITIALIZED, "call cuInit first");
    ++driver.time;
    CheckCaptures(driver, function);
    if (result == CUDA_SUCCESS) body(driver);
  } catch (const Fault& fault) {
    Report(name, fault);
    result = fault.result;
  } catch (const std::bad_alloc&) {
    result = CUDA_ERROR_OUT_OF_MEMORY;
  }
  ever_initialized = driver.initialized;
  inside_call = false;
  return result;
}

// Not NVIDIA's: writes a line "FUNCTION COUNT" for each one called since the last time.
extern "C" [[gnu::visibility("default")]] CUresult cuStandInTakeCallCounts(char* text,
                                                                           size_t size) {
  return Enter(__func__, [&](Driver& driver) {
    std::string lines;
    for (const auto& [function, count] : std::exchange(driver.call_counts, {})) {
      absl::StrAppend(&lines, function, " ", count, "\n");
    }
    Require(lines.size() < size, "the text does not fit");
    std::memcpy(&Deref(text), lines.c_str(), lines.size() + 1);
  });
}

}  // namespace cuda_stand_in
