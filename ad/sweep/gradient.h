// Gradients that are stored on the tape, and the traversals that fill them in.

#ifndef AD_SWEEP_GRADIENT_H_
#define AD_SWEEP_GRADIENT_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/sweep/gradient_flags.h"
#include "ad/tape/value.h"

namespace tracejit::ad {

// Whether operations on `x` are recorded here and now.
bool GradEnabled(const Value& x);
// `x` as a new leaf, unless it is enabled already or is not a float.
Value EnableGrad(const Value& x);

// Whether a gradient is stored for `x`, even a zero.
bool HasGrad(const Value& x);
// Zeros of the width of `x` if it has no gradient.
Value Grad(const Value& x);
// These cast `grad`, broadcast it if it has width 1 and sum it if `x` has. They do nothing unless
// `x` is enabled.
void SetGrad(const Value& x, const Value& grad);
void AccumGrad(const Value& x, const Value& grad);
void ClearGrad(const Value& x);

enum class Mode : uint8_t { kForward, kBackward };

// Adds what follows `x` (kForward) or what precedes it (kBackward) to this thread's next Traverse,
// which propagates the gradients stored there. If it throws, no gradient or edge has changed.
void Enqueue(Mode direction, const Value& x);
void Traverse(Mode mode, uint32_t flags);
// Whether anything waits for that Traverse.
bool HasEnqueued();

// Sets the gradients of `sources` to `seeds`, or to one if there are none, and traverses from them.
// Throws unless one of them is enabled or kAllowNoGrad is given.
void PropagateFrom(Mode mode, absl::Span<const Value> sources, uint32_t flags,
                   absl::Span<const Value> seeds = {});
// Propagates stored gradients up to `targets`, and returns theirs.
std::vector<Value> PropagateTo(Mode mode, absl::Span<const Value> targets, uint32_t flags);

}  // namespace tracejit::ad

#endif  // AD_SWEEP_GRADIENT_H_
