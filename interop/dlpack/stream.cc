#include "interop/dlpack/stream.h"

#include "backends/cuda/sharing.h"
#include "ir/base/error.h"

namespace tracejit::interop {

Stream ConsumerStream(BackendId backend) {
  return backend == BackendId::kCuda ? Stream(kLegacyStream) : std::nullopt;
}

void CheckStream(BackendId backend, Stream stream) {
  if (stream == kNoSynchronization) return;
  if (backend != BackendId::kCuda && stream) {
    Fail(ErrorKind::kValue, "__dlpack__(): the CPU has no stream ", *stream, ". Pass stream=None.");
  }
  if (stream && *stream < kLegacyStream) {
    Fail(ErrorKind::kValue, "__dlpack__(): ", *stream,
         " names no CUDA stream. Pass 1 for the legacy default stream, 2 for the thread's, or a "
         "stream's handle.");
  }
  // The array API's numbers for the default streams are CUDA's own handles.
  if (backend == BackendId::kCuda) cuda::RefuseCapture(stream.value_or(kLegacyStream));
}

void HandOver(BackendId backend, Stream stream) {
  if (backend != BackendId::kCuda || stream == kNoSynchronization) return;
  cuda::OrderBefore(stream.value_or(kLegacyStream));
}

void TakeOver(BackendId backend, Stream stream) {
  if (backend != BackendId::kCuda || stream == kNoSynchronization) return;
  cuda::OrderAfter(stream.value_or(kLegacyStream));
}

}  // namespace tracejit::interop
