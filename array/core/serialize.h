// The stored form of an array, which does not depend on its backend and has no derivatives.
//
// Version 1, little-endian throughout:
//   state  = "TJAR", u16 version, u8 element (tracejit::Type), node
//   node   = 'L' u32 width, one element     A literal.
//          | 'D' u32 width, the elements
//          | 'N' u32 count, that many nodes A nested array.
//          | 'T' u32 rank, a u32 for each axis, node

#ifndef ARRAY_CORE_SERIALIZE_H_
#define ARRAY_CORE_SERIALIZE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "array/core/array.h"
#include "array/core/array_type.h"

namespace tracejit::array {

std::string Serialize(const Array& array);

// Takes any bytes. Throws ErrorKind::kValue if they are truncated, damaged, of a newer version or
// of another type.
ArrayRef Deserialize(const ArrayType& type, absl::string_view state);

}  // namespace tracejit::array

#endif  // ARRAY_CORE_SERIALIZE_H_
