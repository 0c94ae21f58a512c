#include "backends/cpu/lane_packing.h"

#include <array>

#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/simd/vector.h"

namespace tracejit::cpu {
namespace {

enum class Direction : uint8_t { kPack, kUnpack };

using Words = Vector<uint32_t, 8>;

// For each choice among eight words, a hexadecimal digit for each target that names its source.
template <Direction kDirection>
constexpr std::array<uint32_t, 256> kShuffles = [] {
  std::array<uint32_t, 256> shuffles = {};
  for (uint32_t chosen = 0; chosen < shuffles.size(); ++chosen) {
    for (uint32_t home = 0, spare = 0; home < 8; ++home) {
      if ((chosen >> home & 1) == 0) continue;
      shuffles[chosen] |= kDirection == Direction::kPack ? home << 4 * spare : spare << 4 * home;
      ++spare;
    }
  }
  return shuffles;
}();

// Four bits, each twice.
constexpr std::array<uint8_t, 16> kDoubled = {0x00, 0x03, 0x0c, 0x0f, 0x30, 0x33, 0x3c, 0x3f,
                                              0xc0, 0xc3, 0xcc, 0xcf, 0xf0, 0xf3, 0xfc, 0xff};

Words LoadWords(const std::byte* at) {
  return LoadVector<8>(reinterpret_cast<const uint32_t*>(at));
}

template <Direction kDirection>
void MoveWords(uint32_t chosen, std::span<const FrameArray> arrays, std::byte* home,
               std::byte* spare) {
  const Words sources =
      (Words{} + kShuffles<kDirection>[chosen]) >> Words{0, 4, 8, 12, 16, 20, 24, 28};
  const auto is_chosen = (Words{1, 2, 4, 8, 16, 32, 64, 128} & chosen) != 0;
  for (const FrameArray array : arrays) {
    std::byte* from = (kDirection == Direction::kPack ? home : spare) + array.offset;
    std::byte* to = (kDirection == Direction::kPack ? spare : home) + array.offset;
    Words words = LoadWords(from);
#ifdef __AVX2__
    words = reinterpret_cast<Words>(_mm256_permutevar8x32_epi32(
        reinterpret_cast<__m256i>(words), reinterpret_cast<__m256i>(sources)));
#else
    const Words unmoved = words;
    for (size_t i = 0; i < 8; ++i) words[i] = unmoved[sources[i] % 8];
#endif
    if constexpr (kDirection == Direction::kUnpack) {
      words = is_chosen ? words : LoadWords(to);
    }
    StoreVector(to, words);
  }
}

// All of `arrays` have elements of `size` bytes.
template <Direction kDirection>
void MoveOctet(Octet octet, std::span<const FrameArray> arrays, size_t size, std::byte* home,
               std::byte* spare) {
  home += octet.home * size;
  spare += octet.spare * size;
  if (size == 4) return MoveWords<kDirection>(octet.chosen, arrays, home, spare);
  if (size == 8) {
    const uint32_t low = octet.chosen % 16;
    MoveWords<kDirection>(kDoubled[low], arrays, home, spare);
    return MoveWords<kDirection>(kDoubled[octet.chosen / 16], arrays, home + sizeof(Words),
                                 spare + __builtin_popcount(low) * size);
  }
  for (uint32_t rest = octet.chosen; rest != 0; rest &= rest - 1, spare += size) {
    std::byte* lane = home + __builtin_ctz(rest) * size;
    const std::byte* from = kDirection == Direction::kPack ? lane : spare;
    std::byte* to = kDirection == Direction::kPack ? spare : lane;
    // An element has one byte or two.
    for (const FrameArray array : arrays) {
      to[array.offset] = from[array.offset];
      to[array.offset + size - 1] = from[array.offset + size - 1];
    }
  }
}

template <Direction kDirection>
[[gnu::flatten]] void Move(std::span<const Octet> octets, std::span<const FrameArray> arrays,
                           std::byte* home, std::byte* spare) {
  while (!arrays.empty()) {
    const size_t size = arrays[0].element_size;
    size_t count = 1;
    while (count < arrays.size() && arrays[count].element_size == size) ++count;
    for (const Octet octet : octets) {
      MoveOctet<kDirection>(octet, arrays.first(count), size, home, spare);
    }
    arrays = arrays.subspan(count);
  }
}

constexpr LanePacking kLoops = {&Move<Direction::kPack>, &Move<Direction::kUnpack>};

}  // namespace

template <>
const LanePacking& CompiledTable<LanePacking, kTarget>() {
  return kLoops;
}

}  // namespace tracejit::cpu
