// The memory in which a tile of lanes hands its vectors to a product, and gets the results.
//
// A stage is a list of rows, each with a 32-bit word for each lane of the tile. The first has the
// offsets. Then comes a row for each position of a kVectorIn or a kVectorOut, and then as many as
// the matrix has, for the product's own use. All products of a kernel share one stage.

#ifndef BACKENDS_CPU_PRODUCTS_STAGE_H_
#define BACKENDS_CPU_PRODUCTS_STAGE_H_

#include <cstddef>
#include <cstdint>

#include "ir/base/matrix_shape.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

inline constexpr uint32_t kStageLanes = 16;
inline constexpr size_t kStageRowBytes = kStageLanes * sizeof(float);

// In bytes.
constexpr size_t StageOffset(size_t position) { return (1 + position) * kStageRowBytes; }

// Of a kMatVec or a kOuterAdd in `body`.
inline MatrixShape ShapeOf(const Kernel& body, const Instruction& product) {
  return MatrixShape::Unpack(body.code[product.operands[0]].imm);
}

// Zero if neither the kernel nor one of its functions has a product.
size_t StageBytes(const Kernel& kernel);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_PRODUCTS_STAGE_H_
