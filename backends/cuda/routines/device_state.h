// What the library's own kernels need on one device: memory, and their code, loaded on first use.

#ifndef BACKENDS_CUDA_ROUTINES_DEVICE_STATE_H_
#define BACKENDS_CUDA_ROUTINES_DEVICE_STATE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "backends/cuda/codegen/gpu.h"
#include "backends/cuda/codegen/layout.h"
#include "backends/cuda/codegen/ptx.h"
#include "backends/cuda/device.h"
#include "backends/cuda/memory.h"
#include "backends/cuda/module.h"
#include "backends/cuda/routines/cublas.h"
#include "ir/base/type.h"

namespace tracejit::cuda {

// Works for numbers and for Reg.
template <typename T, typename U>
T CeilDiv(T a, U b) {
  return (a + b - 1) / b;
}

// The type in which elements are combined.
constexpr Type Accumulator(Type type) { return type == Type::kFloat16 ? Type::kFloat32 : type; }

// Elements on the device, in the shape (outer, length, inner).
struct Lines {
  uint64_t address = 0;
  Type type = Type::kBool;
  uint64_t outer = 1;
  uint64_t length = 1;
  uint64_t inner = 1;
};

// Blocks of kBlockSize, or one smaller block of whole warps. `count` is not zero.
Grid AtLeastThreads(uint64_t count);

// Any thread may use it. Like its device, it is never destroyed.
class DeviceState {
 public:
  explicit DeviceState(int ordinal) : device_(ordinal), memory_(device_) {}

  Device& device() { return device_; }
  DeviceMemory& memory() { return memory_; }
  Cublas& cublas() { return cublas_; }

  // Launches the entry point whose body `emit` writes. `key` names all that the body depends on.
  void Launch(const std::string& key, Grid grid, absl::Span<const uint64_t> parameters, Emit emit);

 private:
  struct Loaded {
    std::unique_ptr<Module> module;
    CUfunction function = nullptr;
  };

  Device device_;
  DeviceMemory memory_;
  Cublas cublas_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Loaded> loaded_;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_ROUTINES_DEVICE_STATE_H_
