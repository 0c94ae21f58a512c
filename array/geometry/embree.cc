#include "array/geometry/embree.h"

#include <dlfcn.h>

#include <filesystem>
#include <string>
#include <system_error>

#include "backends/cpu/cpu_backend.h"
#include "ir/base/error.h"

namespace tracejit::geometry {
namespace {

[[noreturn]] void FailToLoad() {
  Fail(ErrorKind::kRuntime,
       "tracejit.geometry: cannot load Embree, which is part of the package: ", dlerror(),
       ". Install tracejit again.");
}

void* Open() {
  Dl_info self = {};
  dladdr(reinterpret_cast<void*>(&Open), &self);
  // Bazel loads a library through a link in another folder.
  std::error_code ignored;
  std::string path =
      std::filesystem::canonical(self.dli_fname != nullptr ? self.dli_fname : "", ignored);
  path.resize(path.rfind('/') + 1);
  path += "_embree/libtracejit_embree4.so";
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) FailToLoad();
  return library;
}

template <typename Function>
void Find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) FailToLoad();
}

Embree Load() {
  void* library = Open();
  Embree embree;
#define TRACEJIT_FIND(name) Find(library, "tracejit_" #name, embree.name);
  TRACEJIT_EMBREE_FUNCTIONS(TRACEJIT_FIND)
#undef TRACEJIT_FIND
  embree.device = embree.rtcNewDevice(absl::StrCat("threads=", cpu::ThreadCount()).c_str());
  embree.Check();
  return embree;
}

}  // namespace

const Embree& Embree::Get() {
  static const Embree embree = Load();
  return embree;
}

void Embree::Check() const {
  const RTCError error = rtcGetDeviceError(device);
  if (error == RTC_ERROR_NONE) return;
  Fail(error == RTC_ERROR_OUT_OF_MEMORY ? ErrorKind::kMemory : ErrorKind::kRuntime,
       "tracejit.geometry: Embree failed: ", rtcGetErrorString(error), ".");
}

}  // namespace tracejit::geometry
