// Code on a device.

#ifndef BACKENDS_CUDA_MODULE_H_
#define BACKENDS_CUDA_MODULE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "backends/backend.h"
#include "backends/cuda/codegen/layout.h"
#include "backends/cuda/codegen/ptx.h"
#include "backends/cuda/device.h"

namespace tracejit::cuda {

Architecture ArchitectureOf(const Device& device);

// Launches an entry point without waiting.
void LaunchEntryPoint(Device& device, CUfunction function, Grid grid,
                      absl::Span<const uint64_t> parameters);

class Module {
 public:
  // Loads what `emit` defines. `key` must name all that it depends on besides this library's code,
  // since the PTX is kept in the disk cache. The driver keeps the machine code in a cache of its
  // own. If $TRACEJIT_DUMP_PTX names a folder, the PTX is written there too.
  Module(Device& device, std::string_view key, Emit emit);
  // Its launches must have finished.
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // For one thread at a time.
  CUfunction EntryPoint(const char* name) const;
  // What loading it took.
  const LaunchReport& origin() const { return origin_; }

  // The size of the PTX of all modules that are loaded.
  static size_t live_bytes();

 private:
  Device& device_;
  CUmodule module_ = nullptr;
  mutable std::vector<CUfunction> entry_points_;
  size_t size_ = 0;
  LaunchReport origin_;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_MODULE_H_
