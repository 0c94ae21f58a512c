// Makes arrays from nothing, and from host memory.

#ifndef ARRAY_CORE_CREATE_H_
#define ARRAY_CORE_CREATE_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/type.h"

namespace tracejit::array {

// What a constructor without arguments gives: no lanes, or zeros where the leaves are numbers.
ArrayRef Default(const ArrayType& type);

// The shape of an array of `type` with `width` lanes. Other dynamic levels get one entry.
Shape ShapeForWidth(const ArrayType& type, int64_t width);

// An array whose elements all have the bits `element`, special types too. `shape` is as ShapeOf
// gives it; one that does not suit `type` is refused.
ArrayRef Full(const ArrayType& type, Bits element, absl::Span<const int64_t> shape);
ArrayRef Zeros(const ArrayType& type, int64_t width = 1);

// Broadcasts `source`, which has the same structure, to the sizes that `target` has.
void Fill(absl::string_view call, Array& target, const Array& source);

// A literal of width 1, for a leaf type.
ArrayRef Constant(const ArrayType& type, double value);

// For flat types and tensors, which get rank 1.
ArrayRef Arange(const ArrayType& type, int64_t start, int64_t stop, int64_t step);
ArrayRef Linspace(const ArrayType& type, double start, double stop, int64_t count, bool endpoint);

}  // namespace tracejit::array

#endif  // ARRAY_CORE_CREATE_H_
