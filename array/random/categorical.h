// Draws of an index with given weights, by inverting their running sum.

#ifndef ARRAY_RANDOM_CATEGORICAL_H_
#define ARRAY_RANDOM_CATEGORICAL_H_

#include "absl/strings/string_view.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/tensor/view.h"

namespace tracejit::array {

// A UInt32 for each of the Float64 `uniform` variates in [0, 1). The categories of `weights` are
// the entries of a vector, the lanes of a flat array, or the last axis of a tensor whose other axes
// broadcast to the variates' shape. Weights need not sum to 1, and zeros are never drawn. If one is
// negative or their sum is not a positive number, the result is the number of categories.
ad::Value CategoricalVariates(absl::string_view call, const Dense& uniform, const Array& weights);

}  // namespace tracejit::array

#endif  // ARRAY_RANDOM_CATEGORICAL_H_
