// IEEE 754 binary16, and conversions without branches, so that loops over them vectorise.

#ifndef IR_BASE_HALF_H_
#define IR_BASE_HALF_H_

#include <bit>
#include <cstdint>

namespace tracejit {

// The bits of a Float16. An enum, since compilers vectorise those better than structs.
enum class Half : uint16_t {};

// `condition ? a : b` as bit operations, which no optimiser turns back into a branch.
[[gnu::always_inline]] constexpr uint32_t BlendBits(bool condition, uint32_t a, uint32_t b) {
  return b ^ ((a ^ b) & -uint32_t{condition});
}

// Exact.
[[gnu::always_inline]] constexpr float HalfToFloat(Half half) {
  const uint32_t bits = static_cast<uint16_t>(half);
  const uint32_t magnitude = bits & 0x7fff;
  const uint32_t rebias = BlendBits(magnitude >= 0x7c00, (255 - 31) << 23, (127 - 15) << 23);
  const float denormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
  const uint32_t result =
      BlendBits(magnitude < 0x400, std::bit_cast<uint32_t>(denormal), (magnitude << 13) + rebias);
  return std::bit_cast<float>(result | (bits & 0x8000) << 16);
}

// Rounds to nearest even.
[[gnu::always_inline]] constexpr Half FloatToHalf(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  // Floats just above 0.5 are spaced like the denormal halves, so the addition does the rounding.
  const uint32_t denormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                            std::bit_cast<uint32_t>(0.5F);
  const uint32_t normal = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  uint32_t result = BlendBits(magnitude < (127 - 14) << 23, denormal, normal);
  result = BlendBits(magnitude >= (127 + 16) << 23, 0x7c00, result);
  result = BlendBits(magnitude > 0x7f800000, 0x7e00, result);
  return static_cast<Half>(result | (bits >> 16 & 0x8000));
}

// Rounds to nearest even, once.
constexpr Half DoubleToHalf(double value) {
  // Rounding to odd at Float32's precision keeps all that the final rounding depends on.
  constexpr uint64_t kDropped = (uint64_t{1} << 29) - 1;
  const uint64_t bits = std::bit_cast<uint64_t>(value);
  const uint64_t odd = (bits | ((bits & kDropped) + kDropped)) & ~kDropped;
  return FloatToHalf(static_cast<float>(std::bit_cast<double>(odd)));
}

}  // namespace tracejit

#endif  // IR_BASE_HALF_H_
