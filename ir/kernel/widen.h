// Rewrites a kernel so that its float scatter-adds go to buffers of a wider type.

#ifndef IR_KERNEL_WIDEN_H_
#define IR_KERNEL_WIDEN_H_

#include <optional>

#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit {

// `kernel` with the next wider float for each buffer that it only adds to, if that is of Float16,
// or with `float32_too` of Float32. Slots keep their numbers. Empty if no buffer changes.
//
// A buffer stays as it is if it shares a function's slot with one that is also read or overwritten.
// So does one of Float32 in which each lane plainly has elements of its own.
std::optional<Kernel> WidenSums(const Kernel& kernel, bool float32_too);

// Adds each lane of buffer 1, of type `wide`, to that of buffer 0, of type `narrow`, rounding once.
Kernel NarrowingKernel(Type narrow, Type wide);

}  // namespace tracejit

#endif  // IR_KERNEL_WIDEN_H_
