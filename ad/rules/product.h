// Products of a matrix in an array with the vectors of each lane, under the rules of
// ir/trace/product.h. Their derivatives are such products again, so they have all orders.

#ifndef AD_RULES_PRODUCT_H_
#define AD_RULES_PRODUCT_H_

#include <vector>

#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "ir/base/matrix_shape.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

struct MatrixPlace {
  MatrixShape shape;
  Var offset;
  Var mask;
};

std::vector<Value> MatVecUnchecked(const Value& array, const MatrixPlace& place,
                                   absl::Span<const Value> x);

Value OuterAddUnchecked(const Value& array, const MatrixPlace& place, absl::Span<const Value> a,
                        absl::Span<const Value> b);

// `x` plus a matrix of one column, such as a layer's bias. The offset must be valid in all lanes,
// and the mask tells only which of them count in the gradient.
std::vector<Value> AddColumnUnchecked(const Value& array, const MatrixPlace& place,
                                      absl::Span<const Value> x);

}  // namespace tracejit::ad

#endif  // AD_RULES_PRODUCT_H_
