// Turns uniform random bits into floats.

#ifndef ARRAY_RANDOM_VARIATES_H_
#define ARRAY_RANDOM_VARIATES_H_

#include <array>

#include "ad/tape/value.h"
#include "ir/base/type.h"

namespace tracejit::array {

// A UInt64 from its UInt32 halves.
ad::Value JoinWords(const ad::Value& low, const ad::Value& high);

// A float of `type` in [0, 1), from the leading bits of a UInt32 or a UInt64.
ad::Value UniformFromBits(const ad::Value& bits, Type type);

// A finite standard normal variate of `type`, by inverting the distribution function.
ad::Value NormalFromBits(const ad::Value& bits, Type type);

// Two independent, finite standard normal variates of `type`, by the Box-Muller transform.
std::array<ad::Value, 2> NormalPairFromBits(const ad::Value& radius_bits,
                                            const ad::Value& angle_bits, Type type);

}  // namespace tracejit::array

#endif  // ARRAY_RANDOM_VARIATES_H_
