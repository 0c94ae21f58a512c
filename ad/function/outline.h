// Makes a differentiable function of code that has been traced: ir/transform/outline.h, with the
// tape.

#ifndef AD_FUNCTION_OUTLINE_H_
#define AD_FUNCTION_OUTLINE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/tape_code.h"
#include "ad/tape/value.h"
#include "ir/transform/outline.h"

namespace tracejit::ad {

struct TracedCode {
  // Describes code that is about to be traced.
  static TracedCode Begin();

  // An upper bound on the operations since then.
  uint64_t NodesSince() const;

  transform::TracedCode primal;
  uint64_t first_tape_node = 0;
  uint64_t gradient_accesses = 0;
  const Scope* body = nullptr;  // If the code is a TapedBody, its nodes are those of this scope.
  bool may_escape = false;  // The user can go on with its values, and not only with the outputs.
};

inline constexpr uint32_t kNoResult = ~uint32_t{0};

struct Outline {
  transform::Outline primal;
  TapeCode tape;
  std::vector<Value> inputs;        // For `tape`, with zeros for their contents.
  std::vector<uint32_t> positions;  // For each output, which result it is, or kNoResult.
};

// Which of the code's outputs become results. The others stay as they were traced.
enum class Outputs : uint8_t {
  kComputed,
  kAllLanes,  // Also the literals, and the values from outside, that it hands on to its lanes.
  kAll,       // Of a body or a derivative, which no user sees.
};

// Nothing if the code is no function of one lane, has used stored gradients, or has a custom
// derivative, whose callbacks hold on to the values that they saw. Nor if a value with a derivative
// has escaped.
std::optional<Outline> MakeOutline(const TracedCode& traced, absl::Span<const Value> outputs,
                                   Outputs which);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_OUTLINE_H_
