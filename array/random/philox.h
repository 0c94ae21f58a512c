// The counter-based generator Philox4x32 (Salmon, Moraes, Dror and Shaw, 2011).

#ifndef ARRAY_RANDOM_PHILOX_H_
#define ARRAY_RANDOM_PHILOX_H_

#include <array>
#include <vector>

#include "ad/tape/value.h"
#include "ir/base/type.h"

namespace tracejit::array {

// Of UInt32 values.
using PhiloxKey = std::array<ad::Value, 2>;
using PhiloxBlock = std::array<ad::Value, 4>;

// The random block for `counter`.
PhiloxBlock Philox(PhiloxKey key, PhiloxBlock counter, int rounds);

// A random block as four variates of `type`, or two if that has 64 bits. Uniform ones are any
// UInt32 or UInt64, or floats in [0, 1).
std::vector<ad::Value> UniformsFromBlock(const PhiloxBlock& block, Type type);
std::vector<ad::Value> NormalsFromBlock(const PhiloxBlock& block, Type type);

}  // namespace tracejit::array

#endif  // ARRAY_RANDOM_PHILOX_H_
