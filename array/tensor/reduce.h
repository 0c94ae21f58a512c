// Reductions along axes of any array.
//
// A nested array's axes are its levels and then its lanes. Reduced levels disappear, while reduced
// lanes leave width 1. Leaves of width 1 count as broadcast to the array's width.

#ifndef ARRAY_TENSOR_REDUCE_H_
#define ARRAY_TENSOR_REDUCE_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/tensor/view.h"
#include "ir/base/op.h"

namespace tracejit::array {

// Bit k stands for axis k.
using AxisSet = uint64_t;

AxisSet AllAxes(const Array& array);
// All axes of a tensor, and the first of any other array.
AxisSet DefaultAxes(const Array& array);
// Negative axes count from the end, and an axis may be named twice.
AxisSet NamedAxes(absl::string_view call, const Array& array, absl::Span<const int64_t> axes);

// Throws, naming `call`, unless `op` can combine elements of `type`.
void CheckReducible(absl::string_view call, ReduceOp op, const ArrayType& type);

// Reduces the middle axis. An empty one gives the identity of `op`.
ad::Value ReduceAxis(ReduceOp op, const ad::Value& value, const AxisSplit& split);

// `keepdims` leaves reduced axes with size 1, which the levels of a nested array cannot have.
ArrayRef Reduce(absl::string_view call, ReduceOp op, const Array& array, AxisSet axes,
                bool keepdims = false);
// Float16 is summed in Float32.
ArrayRef Mean(absl::string_view call, const Array& array, AxisSet axes, bool keepdims = false);
ArrayRef SquaredNorm(absl::string_view call, const Array& array, AxisSet axes,
                     bool keepdims = false);
ArrayRef NoneTrue(absl::string_view call, const Array& mask, AxisSet axes, bool keepdims = false);
// The number of true elements, as UInt32.
ArrayRef Count(absl::string_view call, const Array& mask, AxisSet axes, bool keepdims = false);

// The sum of products along the first axis.
ArrayRef Dot(absl::string_view call, const Array& a, const Array& b);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_REDUCE_H_
