// NumPy's broadcasting of tensors.

#ifndef ARRAY_TENSOR_BROADCAST_H_
#define ARRAY_TENSOR_BROADCAST_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/tensor/view.h"

namespace tracejit::array {

// The shape that `a` and `b` broadcast to. Throws, naming `call`, if there is none.
Shape BroadcastShapes(absl::string_view call, absl::Span<const int64_t> a,
                      absl::Span<const int64_t> b);

// Row-major storage of the shape `from`, seen with the shape `to`. Throws if it does not broadcast.
View BroadcastView(absl::Span<const int64_t> from, absl::Span<const int64_t> to);

// The elements of `tensor` broadcast to `shape`, one in each lane.
ad::Value BroadcastTensor(const Array& tensor, absl::Span<const int64_t> shape);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_BROADCAST_H_
