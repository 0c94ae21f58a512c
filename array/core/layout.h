// Arrays of any type as one run of elements in row-major order, with the lanes varying fastest.

#ifndef ARRAY_CORE_LAYOUT_H_
#define ARRAY_CORE_LAYOUT_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/type.h"

namespace tracejit::array {

// `parts`, which have the backend and elements of `type`, one after another.
ad::Value JoinValues(const ArrayType& type, absl::Span<const ad::Value> parts);
// The lanes `offset` to `offset + count` of `value`.
ad::Value SliceValue(const ad::Value& value, uint32_t offset, uint32_t count);

// All elements of `array`, which must not be ragged.
ad::Value Flatten(const Array& array);

// An array of `type` whose leaves are runs of elements that have `shape`. The lanes may be left out
// of `shape`, and there is then one. Throws if the shape does not suit the type.
using ElementRun = absl::FunctionRef<ad::Value(uint32_t offset, uint32_t count)>;
ArrayRef Unflatten(const ArrayType& type, absl::Span<const int64_t> shape, ElementRun run);

// Keeps the value of a traced leaf from being built into kernels, even if it is a constant.
void HideValue(Array& leaf);
// Evaluates all leaves of `array` together.
void Evaluate(const Array& array);
// Copies the elements of `array`, whose shape is `shape`, to host memory.
void Download(const Array& array, absl::Span<const int64_t> shape, void* elements);
// One element of a leaf. `index` must be in range.
Bits ReadElement(const ad::Value& value, uint32_t index);
void WriteElement(Array& flat, uint32_t index, const ad::Value& element);

// Throws unless the storage of `tensor`, which the user can rebind, still fits its shape.
void CheckStorage(const Array& tensor);

}  // namespace tracejit::array

#endif  // ARRAY_CORE_LAYOUT_H_
