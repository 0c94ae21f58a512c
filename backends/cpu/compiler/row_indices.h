// Finds the indices that rise by one from lane to lane, but for a jump at the start of each row of
// a grid: those of slices and stencils. A vector of them takes one or two masked loads.

#ifndef BACKENDS_CPU_COMPILER_ROW_INDICES_H_
#define BACKENDS_CPU_COMPILER_ROW_INDICES_H_

#include <cstdint>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// For each value, the number of runs of consecutive elements that any vector of `lanes` has at
// most, if that is 1 or 2, and otherwise 0. The lanes of a vector must be neighbours in the launch.
std::vector<uint8_t> CountRowParts(const Kernel& body, uint32_t lanes);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_ROW_INDICES_H_
