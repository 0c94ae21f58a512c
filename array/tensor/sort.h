// Stable sorting along one axis. NaN counts as the largest value.

#ifndef ARRAY_TENSOR_SORT_H_
#define ARRAY_TENSOR_SORT_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "array/tensor/view.h"

namespace tracejit::array {

// The UInt32 positions along `axis` that sort `dense`.
Dense Argsort(absl::string_view call, const Dense& dense, int64_t axis, bool descending);
Dense Sort(absl::string_view call, const Dense& dense, int64_t axis, bool descending);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_SORT_H_
