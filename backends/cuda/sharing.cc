#include "backends/cuda/sharing.h"

#include <bit>

#include "absl/cleanup/cleanup.h"
#include "backends/cuda/devices.h"
#include "backends/cuda/routines/device_state.h"
#include "ir/base/error.h"

namespace tracejit::cuda {
namespace {

bool IsOwn(CUstream stream) { return stream == nullptr || stream == Stream::Unordered(); }

}  // namespace

void RefuseCapture(uintptr_t stream) {
  auto* other = std::bit_cast<CUstream>(stream);
  if (IsOwn(other)) return;  // It cannot be captured.
  const ContextScope scope(CurrentDeviceState().device());
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  TRACEJIT_CUDA_CALL(cuStreamIsCapturing, other, &status);
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) return;
  Fail(ErrorKind::kRuntime, "tracejit: the consumer's stream cannot be used. ", kCaptureAdvice);
}

void OrderBefore(uintptr_t stream) {
  auto* consumer = std::bit_cast<CUstream>(stream);
  Device& device = CurrentDeviceState().device();
  if (IsOwn(consumer)) {
    device.stream().Get();
    return;
  }
  const ContextScope scope(device);
  device.stream().Mark()->HoldBack(consumer);
}

void OrderAfter(uintptr_t stream) {
  auto* producer = std::bit_cast<CUstream>(stream);
  if (IsOwn(producer)) return;
  Device& device = CurrentDeviceState().device();
  const ContextScope scope(device);
  CUevent event = nullptr;
  if (device.TakeEvent(event) != CUDA_SUCCESS) {
    return TRACEJIT_CUDA_CALL(cuStreamSynchronize, producer);
  }
  const absl::Cleanup give_back = [&] { device.ReturnEvent(event); };
  TRACEJIT_CUDA_CALL(cuEventRecord, event, producer);
  TRACEJIT_CUDA_CALL(cuStreamWaitEvent, device.stream().Get(), event, CU_EVENT_WAIT_DEFAULT);
}

void PrepareExport() {
  DeviceState& state = CurrentDeviceState();
  state.device().OpenPoolToPeers();
  // A program that only shares what it has never allocates, which is the other time for this.
  state.memory().released_exports().Collect();
}

void ReleaseExport(const Ref<Buffer>& buffer) noexcept {
  // PrepareExport has started the device, and the buffer keeps it current.
  StartedDeviceState()->memory().released_exports().Add(buffer);
}

void CopyOut(void* target, const Buffer& source) {
  DeviceMemory& memory = CurrentDeviceState().memory();
  memory.Copy(std::bit_cast<uint64_t>(target), AddressOf(source), source.size());
  memory.KeepBorrowed({&source});
}

}  // namespace tracejit::cuda
