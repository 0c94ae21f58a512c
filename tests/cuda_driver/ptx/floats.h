// PTX's floating-point formats, computed through double.
//
// Double has more than twice the precision of the narrower formats, so rounding a sum, product,
// quotient or square root first to double changes no result.

#ifndef TESTS_CUDA_DRIVER_PTX_FLOATS_H_
#define TESTS_CUDA_DRIVER_PTX_FLOATS_H_

#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>

#include "tests/cuda_driver/ptx/program.h"
#include "tests/cuda_driver/ptx/warp.h"

namespace cuda_stand_in {

inline uint64_t FlushSubnormal(int bits, uint64_t value) {
  const uint64_t sign = uint64_t{1} << (bits - 1);
  const uint64_t smallest_normal = uint64_t{1} << (bits == 16 ? 10 : bits == 32 ? 23 : 52);
  return (value & (sign - 1)) < smallest_normal ? value & sign : value;
}

inline double ToDouble(int bits, uint64_t value, bool flush) {
  if (flush) value = FlushSubnormal(bits, value);
  if (bits == 32) return std::bit_cast<float>(static_cast<uint32_t>(value));
  if (bits == 64) return std::bit_cast<double>(value);
  return static_cast<double>(std::bit_cast<_Float16>(static_cast<uint16_t>(value)));
}

// Rounds in the thread's current mode. As on hardware, only double keeps a NaN's sign and payload.
inline uint64_t FromDouble(int bits, double value, bool flush) {
  uint64_t result = std::bit_cast<uint64_t>(value);
  if (bits == 32) {
    result = std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(static_cast<float>(value));
  } else if (bits == 16) {
    result = std::isnan(value) ? 0x7fff : std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  }
  return flush ? FlushSubnormal(bits, result) : result;
}

// What .sat does: clamps to [0, 1], and takes NaN to zero.
inline double Saturate(double value) { return value > 0 ? std::fmin(value, 1.0) : 0.0; }

// Executes `kExecute` in the instruction's rounding mode.
template <Execute kExecute>
void Rounded(const Instruction& in, Warp& warp, LaneMask lanes) {
  if (in.rounding != FE_TONEAREST) std::fesetround(in.rounding);
  kExecute(in, warp, lanes);
  if (in.rounding != FE_TONEAREST) std::fesetround(FE_TONEAREST);
}

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_FLOATS_H_
