#include "backends/cuda/routines/device_state.h"

#include <algorithm>
#include <utility>

namespace tracejit::cuda {

Grid AtLeastThreads(uint64_t count) {
  return {
      static_cast<uint32_t>(CeilDiv(count, kBlockSize)),
      static_cast<uint32_t>(std::min<uint64_t>(CeilDiv(count, kWarpSize) * kWarpSize, kBlockSize))};
}

void DeviceState::Launch(const std::string& key, Grid grid, absl::Span<const uint64_t> parameters,
                         Emit emit) {
  std::unique_lock lock(mutex_);
  CUfunction function = loaded_[key].function;
  lock.unlock();
  if (function == nullptr) {
    Loaded fresh;
    fresh.module = std::make_unique<Module>(device_, key, [&](Gpu& gpu) {
      gpu.Entry(kMainEntry, parameters.size(), [&] { emit(gpu); });
    });
    fresh.function = fresh.module->EntryPoint(kMainEntry);
    const std::lock_guard guard(mutex_);
    Loaded& entry = loaded_[key];
    if (entry.function == nullptr) entry = std::move(fresh);
    function = entry.function;
  }
  LaunchEntryPoint(device_, function, grid, parameters);
}

}  // namespace tracejit::cuda
