#include "backends/cpu/routines/compress.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "backends/cpu/routines/work.h"

namespace tracejit::cpu::routines {
namespace {

constexpr size_t kSegment = size_t{1} << 15;

uint32_t CountTrue(const uint8_t* mask, size_t count) {
  uint16_t total = 0;
  static_assert(kSegment <= UINT16_MAX);
#pragma omp simd reduction(+ : total)
  for (size_t i = 0; i < count; ++i) total += mask[i] != 0 ? 1 : 0;
  return total;
}

// A bit for each of 64 bytes.
uint64_t TrueBits(const uint8_t* mask) {
  uint64_t zeros = 0;
  for (size_t i = 0; i < 64; i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(mask + i));
    const uint64_t part = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
    zeros |= part << i;
  }
  return ~zeros;
}

void ListTrue(const uint8_t* mask, size_t begin, size_t end, uint32_t* output) {
  for (; begin + 64 <= end; begin += 64) {
    for (uint64_t bits = TrueBits(mask + begin); bits != 0; bits &= bits - 1) {
      *output++ = begin + std::countr_zero(bits);
    }
  }
  for (; begin < end; ++begin) {
    if (mask[begin] != 0) *output++ = begin;
  }
}

}  // namespace

void Compress(const Work& work) {
  const auto* mask = static_cast<const uint8_t*>(work.inputs[0]);
  auto* output = static_cast<uint32_t*>(work.output);
  const size_t length = work.routine.length;
  const size_t segments = CeilDiv(length, kSegment);
  const auto for_each_segment = [&](size_t cycles, auto body) {
    Ranges(*work.pool, segments, cycles).Run([&](size_t first, size_t last, int) {
      for (size_t i = first; i < last; ++i) {
        body(i, i * kSegment, std::min((i + 1) * kSegment, length));
      }
    });
  };

  const Temporary<uint32_t> memory(segments);
  uint32_t* starts = memory.data();
  for_each_segment(kSegment / 8, [&](size_t segment, size_t begin, size_t end) {
    starts[segment] = CountTrue(mask + begin, end - begin);
  });
  uint32_t total = 0;
  for (size_t i = 0; i < segments; ++i) total += std::exchange(starts[i], total);
  for_each_segment(kSegment, [&](size_t segment, size_t begin, size_t end) {
    ListTrue(mask, begin, end, output + starts[segment]);
    std::fill(output + std::clamp<size_t>(total, begin, end), output + end, 0);
  });
  output[length] = total;
}

}  // namespace tracejit::cpu::routines
