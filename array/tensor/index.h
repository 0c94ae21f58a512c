// NumPy's indexing of tensors and flat arrays.

#ifndef ARRAY_TENSOR_INDEX_H_
#define ARRAY_TENSOR_INDEX_H_

#include <cstdint>
#include <limits>
#include <variant>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "array/core/array.h"
#include "array/tensor/view.h"
#include "ir/base/type.h"

namespace tracejit::array {

// As in Python: negative ends count from the back, and both are then clipped. `step` is not zero.
struct Slice {
  int64_t start = 0;
  int64_t stop = std::numeric_limits<int64_t>::max();
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

// A Dense holds integers, or a mask that stands for the positions of its true elements. Integers
// that are out of range throw at once; those in arrays are checked as a gather's are.
using Subscript = std::variant<int64_t, Slice, NewAxis, Ellipsis, Dense>;
using Key = absl::Span<const Subscript>;

// The positions in row-major storage of `shape` that `key` selects, as UInt32.
Dense SelectedPositions(absl::string_view call, BackendId backend, absl::Span<const int64_t> shape,
                        Key key);

// `array[key]`. A flat array stays flat if the result has rank 1.
ArrayRef GetItems(absl::string_view call, Array& array, Key key);

// `array[key] = value`, for a value with the array's backend and elements. It is broadcast to the
// selection, or has rank 1 and lists its elements.
void SetItems(absl::string_view call, Array& array, Key key, const Dense& value);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_INDEX_H_
