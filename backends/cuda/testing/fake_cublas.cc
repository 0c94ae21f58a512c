// The three functions of cuBLAS that the backend calls, for Float32, with the column-major layout
// of BLAS. It computes on the host, and refuses other types.

#include <cstdint>
#include <vector>

#include "backends/cuda/driver.h"

namespace {

constexpr int kInvalidValue = 7;
constexpr int kNotSupported = 15;

int product_count = 0;

std::vector<float> Download(CUdeviceptr address, size_t count) {
  std::vector<float> values(count);
  TRACEJIT_CUDA_CALL(cuMemcpyDtoHAsync, values.data(), address, count * sizeof(float), nullptr);
  TRACEJIT_CUDA_CALL(cuStreamSynchronize, nullptr);
  return values;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int FakeCublasProductCount() { return product_count; }

int cublasCreate_v2(void** handle) {
  *handle = &product_count;
  return 0;
}

int cublasSetMathMode(void* /*handle*/, int /*mode*/) { return 0; }

int cublasGemmStridedBatchedEx(void* /*handle*/, int transpose_a, int transpose_b, int m, int n,
                               int k, const float* alpha, CUdeviceptr a, int type, int lda,
                               int64_t a_stride, CUdeviceptr b, int /*b_type*/, int ldb,
                               int64_t b_stride, const float* beta, CUdeviceptr c, int /*c_type*/,
                               int ldc, int64_t c_stride, int batch, int /*compute*/,
                               int /*algorithm*/) {
  if (type != 0) return kNotSupported;
  if (lda < (transpose_a != 0 ? k : m) || ldb < (transpose_b != 0 ? n : k) || ldc < m ||
      *beta != 0) {
    return kInvalidValue;
  }
  const std::vector<float> x = Download(a, a_stride * batch);
  const std::vector<float> y = Download(b, b_stride * batch);
  std::vector<float> z(c_stride * batch);
  for (int64_t index = 0; index < int64_t{batch} * n * m; ++index) {
    const int64_t p = index / m / n;
    const int64_t i = index % m;
    const int64_t j = index / m % n;
    for (int64_t l = 0; l < k; ++l) {
      z.at(p * c_stride + i + j * ldc) +=
          *alpha * x.at(p * a_stride + (transpose_a != 0 ? l + i * lda : i + l * lda)) *
          y.at(p * b_stride + (transpose_b != 0 ? j + l * ldb : l + j * ldb));
    }
  }
  TRACEJIT_CUDA_CALL(cuMemcpyHtoDAsync, c, z.data(), z.size() * sizeof(float), nullptr);
  TRACEJIT_CUDA_CALL(cuStreamSynchronize, nullptr);
  ++product_count;
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
