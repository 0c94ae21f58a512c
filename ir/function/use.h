// How an op, a function or a derivative rule uses an operand.

#ifndef IR_FUNCTION_USE_H_
#define IR_FUNCTION_USE_H_

#include <cstdint>

namespace tracejit {

enum class Use : uint8_t {
  kLane,   // Each lane needs the same lane of it.
  kRead,   // It may read any element.
  kWrite,  // It makes the next version.
  kNone,   // Only a derivative needs it.
};

}  // namespace tracejit

#endif  // IR_FUNCTION_USE_H_
