// Calls of differentiable functions.

#ifndef AD_FUNCTION_CALL_H_
#define AD_FUNCTION_CALL_H_

#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/outline.h"
#include "ad/function/taped_function.h"
#include "ad/tape/rule.h"
#include "ad/tape/value.h"

namespace tracejit::ad {

// The results in the lanes of `guard`, which has the width of the call; in the others they are
// arbitrary. `inputs` are as in an Outline. The results are on the tape whatever the thread has
// suspended, since the function knows what was recorded when it was traced.
std::vector<Value> Call(const std::shared_ptr<const TapedFunction>& function, const Var& guard,
                        absl::Span<const Var> arguments, absl::Span<const Value> inputs);

// The rule by which Call puts results on the tape, and its inputs but for those of `shortcut`.
Ref<Rule> RuleOfCall(std::shared_ptr<const TapedFunction> function, Shortcut shortcut = {});
std::vector<Value> OperandsOfCall(const TapedFunction& function, const Var& guard,
                                  absl::Span<const Var> arguments, absl::Span<const Value> inputs);

// The function of `outline`, whose code it takes. Literals that keep changing become further
// arguments of `outline`.
std::shared_ptr<const TapedFunction> TakeFunction(Outline& outline);

// `mask` with the width of the lanes of `outline`.
Var GuardFor(const Outline& outline, const Var& mask);

// `replacement` is recorded from now on if `original` was, though the thread may be selective.
void RecordLike(const Value& original, const Value& replacement);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_CALL_H_
