#include "backends/cuda/driver.h"

#include <dlfcn.h>

#include <type_traits>

#include "absl/strings/str_cat.h"
#include "ir/base/error.h"

namespace tracejit::cuda {
namespace {

constexpr int kOldestVersion = 11020;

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
#undef TRACEJIT_CUDA_FIND
#undef TRACEJIT_CUDA_STRING
  constexpr char kTooOld[] = "NVIDIA's driver is older than CUDA 11.2";
  if (missing != nullptr) return absl::StrCat(kTooOld, " (it lacks ", missing, ")");

  CUresult result = driver.cuInit(0);
  if (result == CUDA_SUCCESS) result = driver.cuDriverGetVersion(&driver.version);
  if (result == CUDA_SUCCESS) result = driver.cuDeviceGetCount(&driver.device_count);
  if (result != CUDA_SUCCESS) {
    return absl::StrCat("NVIDIA's driver did not start: ", DescribeWith(driver, result));
  }
  if (driver.version < kOldestVersion) return kTooOld;
  return driver.device_count == 0 ? "NVIDIA's driver found no device" : "";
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
  // The driver started well, so only a fork can have undone that.
  const char* advice =
      result == CUDA_ERROR_NOT_INITIALIZED
          ? "CUDA does not survive a fork, so start processes by the \"spawn\" method."
      : result == CUDA_ERROR_OUT_OF_MEMORY
          ? "Free some arrays, or use smaller ones."
          : "An earlier launch may be the cause; JitFlag.LaunchBlocking shows which.";
  Fail(result == CUDA_ERROR_OUT_OF_MEMORY ? ErrorKind::kMemory : ErrorKind::kRuntime,
       "tracejit: ", call, "() failed with ", Describe(result), ". ", advice);
}

}  // namespace tracejit::cuda
