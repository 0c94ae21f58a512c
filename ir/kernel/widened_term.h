// What ir/kernel/widen.h tells a backend about the scatter-adds that it has rewritten.

#ifndef IR_KERNEL_WIDENED_TERM_H_
#define IR_KERNEL_WIDENED_TERM_H_

#include <cstdint>

namespace tracejit {

// The mode of the kCast that widens a term. Its buffer holds only sums of such terms, none of which
// is a denormal of the wider type.
inline constexpr uint8_t kWidenedTerm = 2;

}  // namespace tracejit

#endif  // IR_KERNEL_WIDENED_TERM_H_
