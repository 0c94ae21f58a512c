// Makes a function address a part of an array where it addressed all of it.

#ifndef IR_TRANSFORM_OFFSET_ARRAYS_H_
#define IR_TRANSFORM_OFFSET_ARRAYS_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "ir/base/op.h"
#include "ir/function/function.h"

namespace tracejit::transform {

// `function` with a further UInt32 parameter for each of its array parameters that is `chosen`, in
// their order. That is added to every index into the array, after any range check.
std::shared_ptr<const Function> OffsetArrays(const std::shared_ptr<const Function>& function,
                                             const std::vector<bool>& chosen);

// Which operand is the index, for an op other than kCall that addresses its first one.
size_t IndexPosition(Op op);

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_OFFSET_ARRAYS_H_
