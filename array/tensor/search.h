// Binary search in sorted arrays.

#ifndef ARRAY_TENSOR_SEARCH_H_
#define ARRAY_TENSOR_SEARCH_H_

#include <cstdint>

#include "ad/tape/slot.h"
#include "ir/registry/var.h"

namespace tracejit::array {

enum class Side : uint8_t { kLeft, kRight };

// For each lane of `keys`, the UInt32 number of elements of `sorted` that are less than it, or for
// kRight no greater. They are compared in the type of `keys`, and NaN counts as the largest value.
Var SearchSorted(ad::Slot& sorted, const Var& keys, Side side);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_SEARCH_H_
