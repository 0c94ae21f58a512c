// The weights of networks, as matrices within flat arrays, and their products with vectors.
//
// Messages name no call: the caller knows which function or layer it serves.

#ifndef ARRAY_NN_MATRIX_VIEW_H_
#define ARRAY_NN_MATRIX_VIEW_H_

#include <cstdint>

#include "absl/types/span.h"
#include "array/core/array.h"

namespace tracejit::array {

// Element (i, j) is at `offset + i * stride + j`. A `transposed` view stands for the transpose of
// that matrix. The user can set all of this, so each function checks it.
struct MatrixView {
  ArrayRef buffer;
  int64_t offset = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;
  bool transposed = false;
};

// The matrix as a tensor of rank 2.
ArrayRef ToTensor(const MatrixView& view);

// A flat array with the rows of each view, as they are stored, one after another.
ArrayRef Pack(absl::Span<const MatrixView> views);

// `matrix * x + bias` for each lane of the dynamic vector `x`. `bias` may be null.
ArrayRef MatVec(const MatrixView& matrix, const Array& x, const MatrixView* bias);

}  // namespace tracejit::array

#endif  // ARRAY_NN_MATRIX_VIEW_H_
