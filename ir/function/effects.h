// Finds what the body of a function writes.

#ifndef IR_FUNCTION_EFFECTS_H_
#define IR_FUNCTION_EFFECTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/base/op.h"
#include "ir/function/program.h"

namespace tracejit {

inline constexpr uint32_t kNoParameter = ~uint32_t{0};

struct ArrayWrite {
  uint32_t parameter = kNoParameter;
  ReduceOp op = ReduceOp::kNone;
};

// For each result, the parameter that it is the last version of, if any. Nothing if the writes
// break a rule of ir/function/function.h.
std::optional<std::vector<ArrayWrite>> FindWrites(const Program& body);

}  // namespace tracejit

#endif  // IR_FUNCTION_EFFECTS_H_
