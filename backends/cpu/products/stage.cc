#include "backends/cpu/products/stage.h"

#include <algorithm>

namespace tracejit::cpu {

size_t StageBytes(const Kernel& kernel) {
  size_t bytes = 0;
  for (const Kernel& function : kernel.functions) bytes = std::max(bytes, StageBytes(function));
  for (const Instruction& in : kernel.code) {
    if (!IsProduct(in.op)) continue;
    const MatrixShape shape = ShapeOf(kernel, in);
    bytes = std::max(bytes, StageOffset(shape.columns + size_t{2} * shape.rows));
  }
  return bytes;
}

}  // namespace tracejit::cpu
