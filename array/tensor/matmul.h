// NumPy's matrix product of tensors.

#ifndef ARRAY_TENSOR_MATMUL_H_
#define ARRAY_TENSOR_MATMUL_H_

#include "absl/strings/string_view.h"
#include "array/tensor/view.h"

namespace tracejit::array {

// `a` and `b` have one backend and element type. Axes before the last two broadcast, and an operand
// of rank 1 is a vector. The flags swap an operand's last two axes, at no cost.
Dense MatrixProduct(absl::string_view call, const Dense& a, const Dense& b,
                    bool transpose_a = false, bool transpose_b = false);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_MATMUL_H_
