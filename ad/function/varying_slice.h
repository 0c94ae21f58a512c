// The part of the tape that a function traced on placeholders differentiates by itself.

#ifndef AD_FUNCTION_VARYING_SLICE_H_
#define AD_FUNCTION_VARYING_SLICE_H_

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ad/tape/slice.h"
#include "ad/tape/tape.h"

namespace tracejit::ad {

// What precedes `ends` among the function's own nodes. Those that are the same for all arguments
// are boundaries, like its captures, and so are differentiated once, outside. Seals the abstract
// ones.
Slice VaryingSlice(absl::Span<TapeNode* const> ends,
                   absl::FunctionRef<bool(const TapeNode&)> is_own);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_VARYING_SLICE_H_
