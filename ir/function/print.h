// Listings of graphs and functions, one step a line.

#ifndef IR_FUNCTION_PRINT_H_
#define IR_FUNCTION_PRINT_H_

#include <string>

#include "absl/types/span.h"
#include "ir/function/program.h"

namespace tracejit {

// The program, and then each function that it can reach. Literals show their values if there are
// `constants`. The program may be malformed.
std::string ToString(const Program& program, absl::Span<const Bits> constants = {});

}  // namespace tracejit

#endif  // IR_FUNCTION_PRINT_H_
