#include "backends/cuda/driver.h"

#include <dlfcn.h>

#include <type_traits>

#include "absl/strings/str_cat.h"
#include "ir/base/error.h"

namespace tracejit::cuda {
namespace {

constexpr int kOldestVersion = 11020;
constexpr int kOldestVersionForGraphs = 12000;
constexpr int kOldestVersionForContextEvents = 12050;

std::string DescribeWith(const Driver& driver, CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (driver.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      driver.cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return absl::StrCat("CUDA error ", static_cast<int>(result));
  }
  return absl::StrCat(name, " (", text, ")");
}

// Gives the problem, if there is one.
std::string Open(Driver& driver) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return absl::StrCat("NVIDIA's driver could not be loaded (", dlerror(), ")");
  }
  const char* missing = nullptr;
  const auto find = [&](auto& function, const char* symbol) {
    function =
        reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, symbol));
    if (function == nullptr) missing = symbol;
  };
  // The extra step lets cuda.h rename the function first.
#define TRACEJIT_CUDA_STRING(symbol) #symbol
#define TRACEJIT_CUDA_FIND(name) find(driver.name, TRACEJIT_CUDA_STRING(name));
  TRACEJIT_CUDA_FUNCTIONS(TRACEJIT_CUDA_FIND)
  constexpr char kTooOld[] = "NVIDIA's driver is older than CUDA 11.2";
  if (missing != nullptr) return absl::StrCat(kTooOld, " (it lacks ", missing, ")");
  TRACEJIT_CUDA_GRAPH_FUNCTIONS(TRACEJIT_CUDA_FIND)
  const bool found_graphs = missing == nullptr;
  TRACEJIT_CUDA_FIND(cuCtxRecordEvent)
#undef TRACEJIT_CUDA_FIND
#undef TRACEJIT_CUDA_STRING

  CUresult result = driver.cuInit(0);
  if (result == CUDA_SUCCESS) result = driver.cuDriverGetVersion(&driver.version);
  if (result == CUDA_SUCCESS) result = driver.cuDeviceGetCount(&driver.device_count);
  if (result != CUDA_SUCCESS) {
    return absl::StrCat("NVIDIA's driver did not start: ", DescribeWith(driver, result));
  }
  if (driver.version < kOldestVersion) return kTooOld;
  driver.has_graphs = found_graphs && driver.version >= kOldestVersionForGraphs;
  driver.has_context_events =
      driver.cuCtxRecordEvent != nullptr && driver.version >= kOldestVersionForContextEvents;
  return driver.device_count == 0 ? "NVIDIA's driver found no device" : "";
}

const char* AdviceFor(CUresult result) {
  switch (result) {
    // The driver started well, so only a fork can have undone that.
    case CUDA_ERROR_NOT_INITIALIZED:
      return "CUDA does not survive a fork, so start processes by the \"spawn\" method.";
    case CUDA_ERROR_OUT_OF_MEMORY: return "Free some arrays, or use smaller ones.";
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
    case CUDA_ERROR_STREAM_CAPTURE_ISOLATION:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT: return kCaptureAdvice;
    default: return "An earlier launch may be the cause; JitFlag.LaunchBlocking shows which.";
  }
}

}  // namespace

const Driver& GetDriver() {
  static const Driver* const kDriver = [] {
    auto* driver = new Driver;
    driver->problem = Open(*driver);
    return driver;
  }();
  return *kDriver;
}

std::string Describe(CUresult result) { return DescribeWith(GetDriver(), result); }

void Check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  Fail(result == CUDA_ERROR_OUT_OF_MEMORY ? ErrorKind::kMemory : ErrorKind::kRuntime,
       "tracejit: ", call, "() failed with ", Describe(result), ". ", AdviceFor(result));
}

}  // namespace tracejit::cuda
