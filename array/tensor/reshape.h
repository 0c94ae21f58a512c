// Changes the shape of arrays, and lays nested ones out flat.

#ifndef ARRAY_TENSOR_RESHAPE_H_
#define ARRAY_TENSOR_RESHAPE_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "array/tensor/view.h"

namespace tracejit::array {

enum class Order : uint8_t {
  kNatural,  // Row-major for tensors, and column-major for nested arrays.
  kRowMajor,
  kColumnMajor,
};

// All elements in one flat array. A flat array, or the storage of a tensor in row-major order, is
// returned itself.
ArrayRef Ravel(const Array& array, Order order);

// The reverse, for a `type` that is no tensor and whose levels are all fixed.
ArrayRef Unravel(absl::string_view call, const ArrayType& type, const Array& flat, Order order);

// Ravels `array` and unravels it as a `type` of `shape`, in which one size may be -1. With `shrink`
// it may lose elements at the end; a nested array that keeps its type then loses lanes, and `shape`
// may give just those.
ArrayRef Reshape(absl::string_view call, const ArrayType& type, const Array& array, Shape shape,
                 Order order, bool shrink = false);

// Axis k of the result is axis axes[k] of `dense`.
Dense Permute(absl::string_view call, const Dense& dense, absl::Span<const int64_t> axes);

// The tensor with its axes in reverse order.
ArrayRef ReverseAxes(const Array& tensor);

// Along `axis`, repeats each element `repeats` times, and then the whole `tiles` times.
Dense Replicate(absl::string_view call, const Dense& dense, int64_t axis, int64_t tiles,
                int64_t repeats);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_RESHAPE_H_
