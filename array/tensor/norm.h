// Euclidean lengths of any array of floats. No square overflows or underflows on the way, and the
// derivative of a length of zero is zero. Integers of the scalar backend count as floats.

#ifndef ARRAY_TENSOR_NORM_H_
#define ARRAY_TENSOR_NORM_H_

#include "absl/strings/string_view.h"
#include "array/core/array.h"
#include "array/tensor/reduce.h"

namespace tracejit::array {

// Along `axes`, as a reduction of reduce.h.
ArrayRef Norm(absl::string_view call, const Array& array, AxisSet axes, bool keepdims = false);

// `array` over its norm along the default axes.
ArrayRef Normalize(absl::string_view call, const Array& array);

// The length of (a, b) for each element. Both have one type of floats.
ArrayRef Hypot(const Array& a, const Array& b);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_NORM_H_
