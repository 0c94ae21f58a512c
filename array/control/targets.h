// Turns the targets of a switch into calls, of which there are as few as there is distinct code.
//
// Targets that differ only in literals, or in the values that they capture, are one function and
// one call. Each lane takes its own arguments from tables, by its index. Those that address
// different arrays share the function, and have a call each.

#ifndef ARRAY_CONTROL_TARGETS_H_
#define ARRAY_CONTROL_TARGETS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/outline.h"
#include "ad/tape/value.h"
#include "ir/registry/var.h"

namespace tracejit::array {

struct Target {
  const ad::Outline* outline;  // It writes no array.
  Var lanes;
  std::vector<uint32_t> indices;  // Those that choose it.
  // Targets are called together only if they agree in this, such as in the order of their results.
  std::vector<size_t> kind;
};

struct TargetCall {
  std::vector<size_t> targets;
  Var lanes;
  std::vector<ad::Value> results;
};

// `index` is a UInt32 that is below `count` in `lanes`. Gives no calls if all targets are small and
// distinct, and so are best left as they were traced.
std::vector<TargetCall> CallTargets(absl::Span<const Target> targets, const Var& index,
                                    uint32_t count, const Var& lanes);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_TARGETS_H_
