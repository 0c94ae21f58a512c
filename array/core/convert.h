// Conversions between array types, and the type that mixed operands are brought to.

#ifndef ARRAY_CORE_CONVERT_H_
#define ARRAY_CORE_CONVERT_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"

namespace tracejit::array {

// `value` with the backend and elements of `type`, and without its derivative unless `type` is
// differentiable.
ad::Value ConvertValue(const ad::Value& value, const ArrayType& type);

// What `type(source)` gives in Python, in new slots. Elements are cast. A shallower source is
// broadcast (into the diagonal of a matrix, or the real part of a complex number or quaternion),
// and tensors and nested arrays convert into each other by their shapes. Derivatives are kept if
// `type` is differentiable.
ArrayRef Convert(const Array& source, const ArrayType& type);

// `source` itself if it has that type already, and otherwise Convert.
ArrayRef Coerce(const Array& source, const ArrayType& type);

inline ArrayRef WithElement(const Array& source, Type element) {
  return Coerce(source, source.type().WithElement(element));
}

// The same bytes as another element type of the same size.
ArrayRef Reinterpret(const Array& source, const ArrayType& type);

// The type in which an operation on `a` and `b` is done, or null if there is none. Promote throws
// then, naming `call`.
const ArrayType* TryPromote(const ArrayType& a, const ArrayType& b);
const ArrayType& Promote(absl::string_view call, const ArrayType& a, const ArrayType& b);

}  // namespace tracejit::array

#endif  // ARRAY_CORE_CONVERT_H_
