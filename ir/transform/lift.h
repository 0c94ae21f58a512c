// Turns literals into parameters, so that code which differs only in them is one function.

#ifndef IR_TRANSFORM_LIFT_H_
#define IR_TRANSFORM_LIFT_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/function/function.h"

namespace tracejit::transform {

struct LiftedLiteral {
  Type type = Type::kBool;
  std::vector<Bits> values;  // In each variant.
};

// `variants` are constants for the body of `code`. Appends a parameter for each literal in which
// they differ; those that agree in every variant share one. All steps keep their numbers.
std::vector<LiftedLiteral> LiftLiterals(FunctionCode& code,
                                        absl::Span<const std::vector<Bits>> variants);

// Once code has come with several sets of constants, lifts those of a further set that differ from
// them. So a number that changes from step to step, or from call to call, compiles nothing. The
// code's own constants are the last variant.
std::vector<LiftedLiteral> LiftChangingLiterals(FunctionCode& code);

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_LIFT_H_
