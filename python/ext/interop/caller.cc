#include "python/ext/interop/caller.h"

#include <Python.h>
#include <dlfcn.h>
#include <execinfo.h>

#include <array>

namespace tracejit::python {
namespace {

constexpr int kNearbyFrames = 32;

Dl_info BinaryOf(const void* address) {
  Dl_info binary = {};
  dladdr(address, &binary);
  return binary;
}

}  // namespace

std::string NativeCaller() {
  const void* own = BinaryOf(reinterpret_cast<void*>(&NativeCaller)).dli_fbase;
  const void* interpreter = BinaryOf(reinterpret_cast<void*>(&PyEval_EvalCode)).dli_fbase;
  std::array<void*, kNearbyFrames> frames = {};
  const int count = backtrace(frames.data(), kNearbyFrames);
  for (int i = 0; i < count; ++i) {
    const Dl_info binary = BinaryOf(frames[i]);
    if (binary.dli_fname == nullptr || binary.dli_fbase == own || binary.dli_fbase == interpreter)
      continue;
    const std::string path = binary.dli_fname;
    return path.substr(path.rfind('/') + 1);
  }
  return "";
}

}  // namespace tracejit::python
