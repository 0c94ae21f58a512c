// Keeps a GPU's Float32 scatter-adds accurate where they are packed. A Float64 array would do that
// too (ir/kernel/widen.h), but takes an atomic for each element, where Float32 takes one for four.
//
// The terms go to their own buffer. After one in some hundreds, a lane takes the element's sum so
// far out of it, and adds that to a Float64 array.

#ifndef IR_KERNEL_BLOCK_SUMS_H_
#define IR_KERNEL_BLOCK_SUMS_H_

#include <cstdint>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit {

// Does so for those of the Float32 `slots` that the kernel adds to only by packed and aligned
// accesses of its own code, and gives these. Each gets a new Float64 slot, in that order.
std::vector<uint32_t> SumInBlocks(Kernel& kernel, std::vector<uint32_t> slots);

}  // namespace tracejit

#endif  // IR_KERNEL_BLOCK_SUMS_H_
