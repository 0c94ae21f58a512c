// The form in which any array crosses to another library.

#ifndef INTEROP_DLPACK_TENSOR_H_
#define INTEROP_DLPACK_TENSOR_H_

#include "absl/strings/string_view.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "ir/base/type.h"

namespace tracejit::interop {

struct Tensor {
  ad::Value value;  // The elements in row-major order.
  array::Shape shape;
};

// The levels of a nested array come first, and its lanes last. Derivatives are kept.
Tensor ToTensor(const array::Array& array);
// A tensor of the backend's differentiable module, in a new slot.
array::ArrayRef ToArray(Tensor tensor);

// A tensor that has a shape and no contents. Reading anything that depends on it throws
// ErrorKind::kIndex with the message kPlaceholderRead.
Tensor Placeholder(BackendId backend, Type type, array::Shape shape);
inline constexpr absl::string_view kPlaceholderRead =
    "tracejit: this value depends on a placeholder, which stood for an argument while the shapes "
    "of a wrapped function's results were inferred.";

}  // namespace tracejit::interop

#endif  // INTEROP_DLPACK_TENSOR_H_
