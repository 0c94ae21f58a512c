// The text that repr() gives for an array.

#ifndef ARRAY_CORE_TEXT_H_
#define ARRAY_CORE_TEXT_H_

#include <cstdint>
#include <string>

#include "array/core/array.h"

namespace tracejit::array {

// Evaluates `array`. Lanes come first, so that each line shows one vector, and the middle of an
// axis of more than `limit` entries is left out.
std::string ToString(const Array& array, int64_t limit = 20);

}  // namespace tracejit::array

#endif  // ARRAY_CORE_TEXT_H_
