// The gradients of whole arrays, in terms of those of their leaves.

#ifndef ARRAY_CORE_GRADIENT_H_
#define ARRAY_CORE_GRADIENT_H_

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/sweep/gradient.h"
#include "ad/tape/value.h"
#include "array/core/array.h"

namespace tracejit::array {

// Whether arrays of this type can have a derivative.
inline bool HasDerivative(const ArrayType& type) {
  return type.differentiable() && IsFloat(type.element());
}

struct LeafGradient {
  ArrayRef leaf;
  Var gradient;
};
// Appends each leaf of `array` with its part of `gradient`, which has the same type or is a
// tensor's storage. Throws, naming `call`, if their sizes neither agree nor broadcast.
void PairWithGradient(absl::string_view call, Array& array, const Array& gradient,
                      std::vector<LeafGradient>& pairs);

// The contents of `primal` with the derivative of `source`, which has the same type. They
// broadcast.
ArrayRef ReplaceGrad(absl::string_view call, const Array& primal, const Array& source);

// Traverses from `sources`, whose gradients are set to one first: unless `keep_seeds` is given and
// one of them has a gradient already. Going backward, a value that is listed twice counts twice.
void Propagate(ad::Mode mode, absl::Span<const ad::Value> sources, uint32_t flags, bool keep_seeds);

}  // namespace tracejit::array

#endif  // ARRAY_CORE_GRADIENT_H_
