// Orders a backend's work against the streams of other libraries, which are numbered as the array
// API numbers them for `__dlpack__`.

#ifndef INTEROP_DLPACK_STREAM_H_
#define INTEROP_DLPACK_STREAM_H_

#include <cstdint>
#include <optional>

#include "ir/base/type.h"

namespace tracejit::interop {

// Nothing stands for the device's default stream.
using Stream = std::optional<int64_t>;

inline constexpr int64_t kNoSynchronization = -1;
inline constexpr int64_t kLegacyStream = 1;

// The stream on which a producer must make its data ready for `backend`.
Stream ConsumerStream(BackendId backend);

// Throws if the device has no such stream, or if a graph is being captured from it. It comes before
// any work for the consumer, which could spoil that capture.
void CheckStream(BackendId backend, Stream stream);

// Makes all that `backend` has launched visible to later work on `stream`.
void HandOver(BackendId backend, Stream stream);
// The reverse: the backend's later work sees all that has been put on `stream`.
void TakeOver(BackendId backend, Stream stream);

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_STREAM_H_
