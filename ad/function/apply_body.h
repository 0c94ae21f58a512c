// Records a body once, as the step of a reversed loop does.

#ifndef AD_FUNCTION_APPLY_BODY_H_
#define AD_FUNCTION_APPLY_BODY_H_

#include <vector>

#include "absl/types/span.h"
#include "ad/function/body.h"
#include "ad/tape/value.h"

namespace tracejit::ad {

// Applies `function` in the lanes of `mask`. Empty results stay empty.
std::vector<Value> ApplyBody(const TapedBody& function, absl::Span<const Value> arguments,
                             const Var& mask);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_APPLY_BODY_H_
