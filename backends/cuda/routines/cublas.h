// Matrix products by cuBLAS, which is loaded at run time and need not exist.

#ifndef BACKENDS_CUDA_ROUTINES_CUBLAS_H_
#define BACKENDS_CUDA_ROUTINES_CUBLAS_H_

#include <cstdint>
#include <mutex>

#include "backends/cuda/device.h"
#include "ir/base/routine.h"

namespace tracejit::cuda {

// A handle for one device. Any thread may use it.
class Cublas {
 public:
  // Launches a product of floats on `device`, which must be the same in all calls. If cuBLAS is
  // missing or declines, it launches nothing and gives false.
  bool Multiply(Device& device, const Routine& routine, uint64_t a, uint64_t b, uint64_t output);

 private:
  std::mutex mutex_;
  void* handle_ = nullptr;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_ROUTINES_CUBLAS_H_
