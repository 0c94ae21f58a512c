// Shares the current device's memory with libraries that have streams of their own. A stream is a
// CUstream of that device. The host waits for none of this.

#ifndef BACKENDS_CUDA_SHARING_H_
#define BACKENDS_CUDA_SHARING_H_

#include <cstdint>

#include "ir/base/buffer.h"
#include "ir/base/ref.h"

namespace tracejit::cuda {

// Throws if a graph is being captured from `stream`, and leaves that capture intact. The backend's
// work would run at once, and be missing from the graph.
void RefuseCapture(uintptr_t stream);

// Makes later work on `stream` wait for all that the backend has launched.
void OrderBefore(uintptr_t stream);
// Makes the backend's later work wait for all that has been put on `stream`.
void OrderAfter(uintptr_t stream);

// Must be called before another library sees a buffer.
void PrepareExport();
// Takes such a buffer back, and holds it until no stream can be using it. It may be called on any
// thread, at any time.
void ReleaseExport(const Ref<Buffer>& buffer) noexcept;

// Copies `source` to another library's memory.
void CopyOut(void* target, const Buffer& source);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_SHARING_H_
