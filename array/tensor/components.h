// Nested arrays taken apart into their leaves, and put together again.

#ifndef ARRAY_TENSOR_COMPONENTS_H_
#define ARRAY_TENSOR_COMPONENTS_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"

namespace tracejit::array {

// The values of all leaves in row-major order. Being copies, they outlast writes to the array.
using Components = absl::InlinedVector<ad::Value, 4>;
Components ComponentsOf(const Array& array);

// The sizes of the levels above the leaves.
Shape LevelsOf(const Array& array);

// An array of `type`, which is no tensor, whose leaves in row-major order are `component(i)`. A
// leaf that has to be a number is evaluated.
ArrayRef FromComponents(const ArrayType& type, absl::Span<const int64_t> levels,
                        absl::FunctionRef<ad::Value(size_t)> component);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_COMPONENTS_H_
