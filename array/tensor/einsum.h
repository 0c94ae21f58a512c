// Sums of products in Einstein's notation, and the simplest matrices.

#ifndef ARRAY_TENSOR_EINSUM_H_
#define ARRAY_TENSOR_EINSUM_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "array/tensor/view.h"
#include "ir/base/type.h"

namespace tracejit::array {

// NumPy's einsum. The operands have one backend and element type. They are contracted two at a
// time, by matrix products where that sums anything: first the pair that gives the smallest result.
Dense Einsum(absl::string_view call, absl::string_view subscripts,
             absl::Span<const Dense> operands);

// A matrix with ones where the column is the row plus `diagonal`, and zeros elsewhere.
Dense Eye(BackendId backend, Type type, int64_t rows, int64_t columns, int64_t diagonal = 0);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_EINSUM_H_
