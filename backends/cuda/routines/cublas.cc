#include "backends/cuda/routines/cublas.h"

#include <dlfcn.h>

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "backends/cuda/driver.h"

namespace tracejit::cuda {
namespace {

// The values of cuBLAS's enumerations.
constexpr int kSuccess = 0;
constexpr int kReal32 = 0;
constexpr int kReal64 = 1;
constexpr int kReal16 = 2;
constexpr int kCompute32 = 68;
constexpr int kCompute64 = 70;
constexpr int kDefaultAlgorithm = -1;
constexpr int kNoReducedPrecisionReduction = 16;

constexpr int kOldestRelease = 11;

struct Library {
  int (*create)(void** handle) = nullptr;
  int (*set_math_mode)(void* handle, int mode) = nullptr;
  int (*multiply)(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                  const void* alpha, uint64_t a, int a_type, int a_leading, int64_t a_stride,
                  uint64_t b, int b_type, int b_leading, int64_t b_stride, const void* beta,
                  uint64_t c, int c_type, int c_leading, int64_t c_stride, int batch, int compute,
                  int algorithm) = nullptr;
};

// A copy that is in the process already, such as PyTorch's, comes first.
Library Open() {
  for (const int flags : {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW}) {
    for (int release = GetDriver().version / 1000; release >= kOldestRelease; --release) {
      void* file = dlopen(absl::StrCat("libcublas.so.", release).c_str(), flags);
      if (file == nullptr) continue;
      Library library;
      const auto find = [&]<typename Function>(Function& function, const char* symbol) {
        function = reinterpret_cast<Function>(dlsym(file, symbol));
        return function != nullptr;
      };
      if (find(library.create, "cublasCreate_v2") &&
          find(library.set_math_mode, "cublasSetMathMode") &&
          find(library.multiply, "cublasGemmStridedBatchedEx")) {
        return library;
      }
    }
  }
  return {};
}

}  // namespace

bool Cublas::Multiply(Device& device, const Routine& routine, uint64_t a, uint64_t b,
                      uint64_t output) {
  static const Library kLibrary = Open();
  const uint32_t largest = std::max({routine.batch, routine.outer, routine.length, routine.inner});
  if (kLibrary.multiply == nullptr || largest > std::numeric_limits<int>::max()) return false;
  const ContextScope scope(device);
  device.stream().Get();  // A handle launches on that stream, and must come after the queue.
  const std::lock_guard lock(mutex_);
  if (handle_ == nullptr) {
    void* created = nullptr;
    if (kLibrary.create(&created) != kSuccess) return false;
    handle_ = created;
  }
  if (kLibrary.set_math_mode(handle_, kNoReducedPrecisionReduction) != kSuccess) return false;

  static constexpr float kSingles[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  const bool is_double = routine.type == Type::kFloat64;
  const auto factor = [&](int value) {
    return is_double ? static_cast<const void*>(&kDoubles[value]) : &kSingles[value];
  };
  const int type = is_double ? kReal64 : routine.type == Type::kFloat16 ? kReal16 : kReal32;
  const auto m = static_cast<int>(routine.outer);
  const auto k = static_cast<int>(routine.length);
  const auto n = static_cast<int>(routine.inner);
  // cuBLAS reads by columns, so it sees each matrix transposed, and (A B)' is B' A'.
  return kLibrary.multiply(handle_, routine.transpose_b ? 1 : 0, routine.transpose_a ? 1 : 0, n, m,
                           k, factor(1), b, type, routine.transpose_b ? k : n, int64_t{k} * n, a,
                           type, routine.transpose_a ? m : k, int64_t{m} * k, factor(0), output,
                           type, n, int64_t{m} * n, static_cast<int>(routine.batch),
                           is_double ? kCompute64 : kCompute32, kDefaultAlgorithm) == kSuccess;
}

}  // namespace tracejit::cuda
