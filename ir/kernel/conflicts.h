// Proves that no two lanes of a launch meet at an element of a buffer, so their order cannot show.
//
// The indices of slices, of ravel() and of concat() are sums of multiples of `lane / d`. If each
// such divisor divides the next, they lay the lanes out as a grid, and an index has a stride for
// each axis. It is distinct in every lane if each stride exceeds all that the smaller ones span.

#ifndef IR_KERNEL_CONFLICTS_H_
#define IR_KERNEL_CONFLICTS_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit {

// The slots that scatters or atomics write in a way that depends on the order of lanes, unless they
// are proved free of conflicts for this width and these arguments.
std::vector<uint32_t> ConflictingSlots(const Kernel& kernel, uint32_t width,
                                       absl::Span<const Bits> arguments);

// Whether ConflictingSlots may give any.
bool MayHaveConflicts(const Kernel& kernel);

}  // namespace tracejit

#endif  // IR_KERNEL_CONFLICTS_H_
