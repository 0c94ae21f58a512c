// What code outside of loops and branches, such as printing, may ask of those that are open.

#ifndef ARRAY_CONTROL_LANES_H_
#define ARRAY_CONTROL_LANES_H_

#include <cstdint>

#include "array/core/array.h"
#include "array/core/array_type.h"

namespace tracejit::array {

// Whether a loop or branch, of any mode, is being traced on this thread.
bool InRegion();

// The type of the mask with which open loops and branches turn lanes off. Null if there is none.
const ArrayType* RegionMaskType();

// A flat array that open loops carry as if it had been made before them.
ArrayRef OuterZeros(const ArrayType& type, int64_t width);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_LANES_H_
