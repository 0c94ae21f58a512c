// Operations that treat each element of any array alike, whatever algebra its type has.
//
// Operands are promoted to one type. Tensors broadcast as in NumPy, through BroadcastTensor of
// array/tensor/broadcast.h. Results are in new slots.

#ifndef ARRAY_CORE_ELEMENTWISE_H_
#define ARRAY_CORE_ELEMENTWISE_H_

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/op.h"

namespace tracejit::array {

// Any elementwise op but the conversions and kSelect. Comparisons give the mask type.
ArrayRef Apply(Op op, const Array& a);
ArrayRef Apply(Op op, const Array& a, const Array& b);
ArrayRef Apply(Op op, const Array& a, const Array& b, const Array& c);
ArrayRef Select(const Array& mask, const Array& a, const Array& b);

using LeafFunction = absl::FunctionRef<ad::Value(absl::Span<const ad::Value>)>;

// Applies `function` to corresponding leaves of `operands`, which must have the structure of
// `result` already, or be leaves. Elements may differ. Dynamic sizes and tensor shapes broadcast.
ArrayRef Zip(absl::string_view call, const ArrayType& result,
             absl::Span<const Array* const> operands, LeafFunction function);

}  // namespace tracejit::array

#endif  // ARRAY_CORE_ELEMENTWISE_H_
