// Reductions of exponentials, which neither overflow nor lose their small terms.
//
// Axes are as in reduce.h. Integers become Float32, and Float16 is computed in Float32.

#ifndef ARRAY_TENSOR_SOFTMAX_H_
#define ARRAY_TENSOR_SOFTMAX_H_

#include "absl/strings/string_view.h"
#include "array/core/array.h"
#include "array/tensor/reduce.h"

namespace tracejit::array {

// log(sum(exp(array))). It is minus infinity for no elements.
ArrayRef LogSumExp(absl::string_view call, const Array& array, AxisSet axes, bool keepdims = false);
// exp(array) over its sum, and the logarithm of that.
ArrayRef Softmax(absl::string_view call, const Array& array, AxisSet axes);
ArrayRef LogSoftmax(absl::string_view call, const Array& array, AxisSet axes);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_SOFTMAX_H_
