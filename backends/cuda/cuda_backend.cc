#include "backends/cuda/cuda_backend.h"

#include <memory>
#include <utility>

#include "backends/cuda/cuda_executable.h"
#include "backends/cuda/devices.h"
#include "backends/cuda/routines/device_state.h"
#include "backends/cuda/routines/routines.h"
#include "backends/cuda/routines/setup.h"

namespace tracejit::cuda {
namespace {

class CudaBackend : public Backend {
 public:
  Ref<Buffer> Allocate(Type type, size_t count) override {
    return CurrentDeviceState().memory().Allocate(type, count);
  }

  void TrimMemory() override {
    if (DeviceState* state = StartedDeviceState()) state->device().Trim();
  }

  MemoryUse memory_use() const override {
    DeviceState* state = StartedDeviceState();
    MemoryUse use = state != nullptr ? state->memory().memory_use() : MemoryUse();
    use.code_bytes = Module::live_bytes();
    return use;
  }

  bool is_host() const override { return false; }
  void Upload(Buffer& target, size_t offset, const void* source, size_t size) override {
    CurrentDeviceState().memory().Upload(AddressOf(target) + offset, source, size);
  }
  void Download(void* target, const Buffer& source, size_t offset, size_t size) override {
    CurrentDeviceState().memory().Download(target, AddressOf(source) + offset, size);
  }
  void Initialize(const BufferSetup& setup) override { RunSetups(CurrentDeviceState(), {setup}); }

  std::shared_ptr<Executable> Load(std::shared_ptr<const Kernel> kernel) override {
    return MakeExecutable(std::move(kernel));
  }
  void Run(const Routine& routine, absl::Span<const Buffer* const> inputs,
           Buffer& output) override {
    RunRoutine(CurrentDeviceState(), routine, inputs, output);
  }

  void Synchronize() override {
    if (DeviceState* state = StartedDeviceState()) state->device().Synchronize();
  }

  void BeginBatch() override {
    CurrentDeviceState();  // So that EndBatch cannot fail to start the device.
    Stream::BeginBatch();
  }
  void EndBatch() override {
    Device& device = CurrentDeviceState().device();
    device.stream().EndBatch();
    if (!Stream::InBatch()) device.Collect();  // Its launches have left that out.
  }

  // A device runs some 200,000 lanes at once.
  size_t scratch_budget() const override { return 1024; }
};

}  // namespace

Backend& GetCudaBackend() {
  RequireAvailable();
  static auto* backend = new CudaBackend;
  return *backend;
}

}  // namespace tracejit::cuda
