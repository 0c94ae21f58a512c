// Finds the gathers and scatters that a GPU thread can do as one: those of neighbouring elements
// under one mask, such as the components of a vector or the channels of a texel.

#ifndef IR_KERNEL_PACKED_ACCESS_H_
#define IR_KERNEL_PACKED_ACCESS_H_

#include <cstdint>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit {

// Two or more accesses of one kind and buffer, whose indices are consecutive.
struct PackedAccess {
  std::vector<ValueId> members;  // By rising index.
  // The position of the member that stands for them all: the earliest gather or the latest scatter.
  uint32_t place = 0;
  uint32_t alignment = 1;  // A power of two that divides the first index.
};

// Of a kernel's own code, or of a function. Scatters that only combine may change their order.
// `buffers` takes the place of Kernel::buffers.
std::vector<PackedAccess> FindPackedAccesses(const Kernel& body,
                                             const std::vector<BufferUse>& buffers);

}  // namespace tracejit

#endif  // IR_KERNEL_PACKED_ACCESS_H_
