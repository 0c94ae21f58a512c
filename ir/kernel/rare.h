// A hint from the lowering to the backends.

#ifndef IR_KERNEL_RARE_H_
#define IR_KERNEL_RARE_H_

#include <cstdint>

namespace tracejit {

// The mode of a kIf that few packets enter, such as a function's way for huge arguments.
inline constexpr uint8_t kRare = 1;

}  // namespace tracejit

#endif  // IR_KERNEL_RARE_H_
