// Records the steps of a function into the graph.

#ifndef IR_TRANSFORM_INLINE_H_
#define IR_TRANSFORM_INLINE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "ir/function/function.h"
#include "ir/registry/var.h"

namespace tracejit::transform {

// The value of each step of `function` that is outside its loops, whether a result needs it or not.
// Values may be narrower than `guard`, but effects run for each of its lanes.
std::vector<Var> InlineSteps(const Function& function, const Var& guard,
                             absl::Span<const Var> arguments);

// Whether code of this cost is better repeated than called, given its arguments and results.
constexpr bool IsSmall(size_t cost, size_t ports) { return cost < 40 + 2 * ports; }

// The results of `function`, as trace::RecordCall gives them. A small one is inlined.
std::vector<Var> Call(const std::shared_ptr<const Function>& function, const Var& guard,
                      absl::Span<const Var> arguments);

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_INLINE_H_
