// A user's gathers and scatters of flat and nested arrays, under the rules of ad/function/access.h.
//
// A nested array is either accessed leaf by leaf, or packed in a flat one: with n leaves, leaf k of
// element i lies at i * n + k.

#ifndef ARRAY_TENSOR_ACCESS_H_
#define ARRAY_TENSOR_ACCESS_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/op.h"
#include "ir/registry/var.h"

namespace tracejit::array {

// Which lanes access which elements.
struct Address {
  Var index;  // Of any integer type.
  Var mask;
};

// `source` has the structure of `type`, or is flat. `shape` gives the sizes of dynamic levels, and
// may be empty if there are none or if `source` is not flat.
ArrayRef Gather(absl::string_view call, const ArrayType& type, Array& source,
                const Address& address, absl::Span<const int64_t> shape = {});

// `target` has the structure of `value`, or is flat. CheckScatter throws what Scatter would for
// arguments that do not fit, so that several scatters can be checked before the first is made.
void CheckScatter(absl::string_view call, ReduceOp op, const Array& target, const Array& value,
                  const Address& address);
void Scatter(absl::string_view call, ReduceOp op, Array& target, const Array& value,
             const Address& address);

// Throws, naming `call`, unless `value` can be stored in `target` without a conversion.
void CheckStorable(absl::string_view call, const ArrayType& target, const Array& value);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_ACCESS_H_
