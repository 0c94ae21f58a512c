// The user's matrix-vector product, masked by the loops and branches around it.

#ifndef AD_FUNCTION_PRODUCT_H_
#define AD_FUNCTION_PRODUCT_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/slot.h"
#include "ad/tape/value.h"
#include "ir/base/matrix_shape.h"

namespace tracejit::ad {

// A matrix that lies within the array of `slot`.
struct SlotMatrix {
  Slot* slot = nullptr;
  uint32_t offset = 0;
  MatrixShape shape;
};

// `matrix * x + bias`, where `bias` is a column or null. All have one float type. Float16 is summed
// in Float32, and rounded once.
std::vector<Value> MatVec(const SlotMatrix& matrix, absl::Span<const Value> x,
                          const SlotMatrix* bias);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_PRODUCT_H_
